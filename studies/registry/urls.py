from rest_framework.routers import SimpleRouter

from studies.api.models import ModelViewSet

router = SimpleRouter()
router.register("models", ModelViewSet, "model")

urlpatterns = router.urls
