# A team server. docs/guides/set-up-a-team-server.md says what to put in .env.
name: gridlore

x-gridlore: &gridlore
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    GRIDLORE_SECRET_KEY: ${GRIDLORE_SECRET_KEY:?set it in .env}
    GRIDLORE_DATABASE_URL: postgres://gridlore:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/gridlore
    GRIDLORE_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    GRIDLORE_LOG_FORMAT: ${GRIDLORE_LOG_FORMAT:-json}
    GRIDLORE_LOG_LEVEL: ${GRIDLORE_LOG_LEVEL:-INFO}
    GRIDLORE_WEBHOOK_HOSTS: "${GRIDLORE_WEBHOOK_HOSTS:-}"
  volumes:
    - data:/data
    - kernels:/kernels
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *gridlore
    command: [gridlore, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports:
      - ${GRIDLORE_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 10s
      start_period: 10m

  worker:
    <<: *gridlore
    command: [gridlore, worker, --workers, "1"]
    deploy:
      replicas: ${GRIDLORE_WORKERS:-2}
    healthcheck:
      test: [CMD, gridlore, health]
      interval: 2m
      timeout: 30s
      start_period: 2m

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: gridlore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gridlore]
      interval: 5s
      retries: 20

  # Its messages only wake workers, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 20

volumes:
  data:
  database:
  kernels:
