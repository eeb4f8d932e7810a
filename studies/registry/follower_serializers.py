"""A single registered model or request, with the monitors that it touches. Lists have no time to find those."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from studies.registry.followers import followers
from studies.registry.models import Promotion, RegisteredModel, Version
from studies.registry.production import rollback_target
from studies.registry.serializers import PromotionSerializer, RegisteredModelSerializer
from studies.teams.scope import teams_of


class FollowerSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(allow_null=True, help_text="The monitor's. Null for one of another team.")
    name = serializers.CharField(allow_null=True)
    lacks = serializers.ListField(
        child=serializers.CharField(), help_text="What the version needs, and the monitor's feed or tag map lacks."
    )
    may_stop = serializers.BooleanField(help_text="Whether it lacks any. For another team's, `lacks` stays empty.")


class RegisteredDetailSerializer(RegisteredModelSerializer):
    monitors = serializers.SerializerMethodField(help_text="Those that follow it, with the version in production.")
    monitors_after_rollback = serializers.SerializerMethodField(
        help_text="The same, with the version that a rollback would restore. Empty if there is none."
    )

    class Meta:
        model = RegisteredModel
        fields = (*RegisteredModelSerializer.Meta.fields, "monitors", "monitors_after_rollback")

    def _followers(self, registered: RegisteredModel, version: Version | None) -> Any:
        is_own = teams_of(self.context["request"].user).filter(pk=registered.team_id).exists()
        return FollowerSerializer(followers(registered, version) if is_own else [], many=True).data

    @extend_schema_field(FollowerSerializer(many=True))
    def get_monitors(self, registered: RegisteredModel) -> Any:
        return self._followers(registered, registered.production)

    @extend_schema_field(FollowerSerializer(many=True))
    def get_monitors_after_rollback(self, registered: RegisteredModel) -> Any:
        target = rollback_target(registered)
        return self._followers(registered, target.version) if target else []


class PromotionDetailSerializer(PromotionSerializer):
    monitors = serializers.SerializerMethodField(help_text="Those that follow the model, with this version in force.")

    class Meta:
        model = Promotion
        fields = (*PromotionSerializer.Meta.fields, "monitors")

    @extend_schema_field(FollowerSerializer(many=True))
    def get_monitors(self, promotion: Promotion) -> Any:
        return FollowerSerializer(followers(promotion.version.registered, promotion.version), many=True).data
