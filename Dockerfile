FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 GRIDLORE_DATA_DIR=/data NUMBA_CACHE_DIR=/kernels
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[server]" \
    && useradd --create-home --uid 10001 gridlore \
    && install --directory --owner gridlore --mode 700 /data /kernels

USER gridlore
WORKDIR /home/gridlore
EXPOSE 8000
CMD ["gridlore", "serve", "--host", "0.0.0.0"]
