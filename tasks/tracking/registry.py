"""A model's registered versions, their decisions, and the aliases that follow from them.

MLflow moves an alias with no lock and no history, so the versions' tags are the journal. A version
is created together with its decision; then the alias moves; then the version is marked `applied`.
Whoever next takes the lock finishes what a killed process left between those steps.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

from mlflow import MlflowException
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from pydantic import BaseModel

from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.workspace import Workspace
from tasks.tracking.store import client

CHAMPION, CHALLENGER = "champion", "challenger"


class ChampionChanged(Exception):
    """A decision was made against a champion that is no longer in service."""


class Entry(BaseModel, frozen=True):
    """A version's tags. One that was registered by hand has none of them."""

    decision: str | None = None
    reason: str | None = None
    model: str | None = None
    test_auc: float | None = None
    previous_champion: int | None = None
    key: str | None = None
    """Stands for the data, the recipe and the format together."""
    data_digest: str | None = None
    recipe_digest: str | None = None
    package_version: str | None = None
    flow_run_id: str | None = None
    folder: str | None = None
    """The retrain's folder in the workspace."""


class Version(Entry, frozen=True):
    version: int
    run_id: str | None
    created: datetime
    applied: bool = False
    rolled_back: datetime | None = None

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        created = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)
        fixed = {"version": version.version, "run_id": version.run_id, "created": created}
        return cls.model_validate(version.tags | fixed)


class Registry:
    """One registered model."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._client = client()

    def uri(self, version: int) -> str:
        return f"models:/{self.name}/{version}"

    def champion(self) -> Version | None:
        number = self._champion_number()
        return (
            Version.of(self._client.get_model_version(self.name, str(number))) if number else None
        )

    def in_service(self) -> int:
        """The champion's number, for those who cannot do without one."""
        if (number := self._champion_number()) is None:
            raise BadInput(f"{self.name!r} has no champion. `recsys run RECIPE` trains one.")
        return number

    def versions(self) -> list[Version]:
        """Oldest first."""
        if self._model() is None:
            return []
        search = partial(self._client.search_model_versions, f"name = '{self.name}'")
        found = list(page := search())
        while page.token:
            found += (page := search(page_token=page.token))
        return sorted(map(Version.of, found), key=lambda version: version.version)

    def last_success(self) -> datetime | None:
        model = self._model()
        time = model.tags.get("last_success") if model else None
        return datetime.fromisoformat(time) if time else None

    def record_success(self) -> None:
        self._client.set_registered_model_tag(self.name, "last_success", _now())

    def download(self, version: Version) -> Path:
        """A local copy of a version's MLflow model, kept for the next run."""
        folder = Workspace.of(self.name).champions / f"{version.version:06}{version.run_id}"
        if not folder.exists():
            with drafting(folder) as draft:
                download_artifacts(self.uri(version.version), dst_path=str(draft))
        folder.touch()
        return folder

    @contextmanager
    def locked(self) -> Iterator[list[Version]]:
        """Keep other promotions and rollbacks out. Yields the versions, all of them applied."""
        with Workspace.of(self.name).turn("registry"):
            versions = self.versions()
            for version in versions:
                if version.decision and not version.applied:
                    self._apply(version)
            yield versions

    def enter(self, model_uri: str, run_id: str, entry: Entry) -> Version:
        """Register a run's logged model, once however often this is called, and move its alias."""
        with self.locked() as versions:
            if entered := next((v for v in versions if v.run_id == run_id), None):
                return entered
            if entry.previous_champion != self._champion_number():
                raise ChampionChanged(f"The champion of {self.name} changed during the comparison.")
            if self._model() is None:
                self._client.create_registered_model(self.name)
            tags = {key: str(value) for key, value in entry if value is not None}
            created = self._client.create_model_version(
                self.name,
                model_uri,
                run_id,
                tags,
                description=f"{entry.model}, {entry.decision}. {entry.reason}",
                model_id=model_uri.removeprefix("models:/"),
            )
            self._apply(version := Version.of(created))
            return version

    def roll_back(self) -> tuple[Version, Version]:
        """Undo the champion's promotion. Returns the version taken out and the one restored."""
        if self._model() is None:
            raise BadInput(f"Nothing is registered as {self.name!r}; give a recipe's `name`.")
        with self.locked() as versions:
            champion = self.champion()
            if champion is None:
                raise BadInput(f"{self.name!r} has no champion, so there is nothing to roll back.")
            restored = next((v for v in versions if v.version == champion.previous_champion), None)
            if restored is None:
                raise BadInput(
                    f"Version {champion.version} of {self.name!r} has no earlier champion to go "
                    "back to, and stays in service."
                )
            self._client.set_registered_model_alias(self.name, CHAMPION, str(restored.version))
            self._tag(champion, "rolled_back", _now())
            return champion, restored

    def _apply(self, version: Version) -> None:
        if version.decision == "rejected":
            self._client.set_registered_model_alias(self.name, CHALLENGER, str(version.version))
        elif version.previous_champion == self._champion_number():  # unless moved by hand
            self._client.set_registered_model_alias(self.name, CHAMPION, str(version.version))
        self._tag(version, "applied", "true")

    def _champion_number(self) -> int | None:
        model = self._model()
        return int(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None

    def _tag(self, version: Version, key: str, value: str) -> None:
        self._client.set_model_version_tag(self.name, str(version.version), key, value)

    def _model(self) -> RegisteredModel | None:
        try:
            return self._client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
