from rest_framework.routers import SimpleRouter

from studies.faults.api import FaultEventViewSet

router = SimpleRouter()
router.register("fault-events", FaultEventViewSet, "fault-event")
urlpatterns = router.urls
