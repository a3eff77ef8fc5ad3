"""Answers the zone editor: it gives a camera's areas, checks changes to them, and saves those."""

import asyncio
import hashlib
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lookonce.settings.areas import Areas
from lookonce.settings.mistakes import explain_mistake
from lookonce.settings.saving.areas import area_values
from lookonce.settings.saving.yaml_text import as_yaml
from lookonce.web.api.requests import json_body
from lookonce.web.view import CameraConfig
from lookonce_engines.core.errors import InputError

_MAX_SUGGESTED_CLASSES = 1000


class ZonesApi:
    """Lets the page change zones, lines and masks, and nothing else of the settings. `routes` are its paths."""

    def __init__(self, config: CameraConfig) -> None:
        self._config = config
        self._saving = asyncio.Lock()
        self.routes = [
            Route("/areas", self._answer_areas),
            Route("/areas/check", self._answer_check, methods=["POST"]),
            Route("/areas/save", self._answer_save, methods=["POST"]),
            Route("/config", self._answer_config),
        ]

    def _answer_areas(self, request: Request) -> Response:
        return JSONResponse(self._state_of(request.query_params.get("source", "")))

    async def _answer_check(self, request: Request) -> Response:
        """Say what is wrong with the `areas` in the body, or else give them as YAML."""
        source = request.query_params.get("source", "")
        body = await json_body(request)
        try:
            areas = _parse_areas(body)
            await asyncio.to_thread(self._config.check_areas, source, areas)
        except InputError as error:
            return JSONResponse({"problem": str(error)})
        return JSONResponse({"yaml": as_yaml({kind: each for kind, each in area_values(areas).items() if each})})

    async def _answer_save(self, request: Request) -> Response:
        """Put the `areas` in the body into effect, unless the camera's have changed since their `version`."""
        source = request.query_params.get("source", "")
        body = await json_body(request)
        async with self._saving:
            try:
                await asyncio.to_thread(self._save, source, _parse_areas(body), body.get("version"))
            except InputError as error:
                raise HTTPException(409, str(error)) from None
        return JSONResponse(self._state_of(source))

    def _answer_config(self, _: Request) -> Response:
        headers = {"Content-Disposition": 'attachment; filename="lookonce.yaml"'}
        return Response(self._config.offered_config(), headers=headers, media_type="application/yaml")

    def _save(self, source: str, areas: Areas, version: object) -> None:
        self._config.catch_up()
        if version != _version_of(self._config.options_of(source)):
            raise InputError("These zones were changed elsewhere meanwhile. Discard your changes to see them.")
        self._config.set_areas(source, areas)

    def _state_of(self, source: str) -> dict[str, Any]:
        areas = self._config.options_of(source)
        return {
            "areas": area_values(areas),
            "version": _version_of(areas),
            "classes": self._config.class_names(source)[:_MAX_SUGGESTED_CLASSES],
            "is_camera": self._config.has_camera(source),
            "saved_in": self._config.file_for(source),
        }


def _parse_areas(body: dict[str, Any]) -> Areas:
    given = body.get("areas")
    if not (isinstance(given, dict) and given.keys() <= Areas.model_fields.keys()):
        raise InputError("The page can change only zones, lines and masks.")
    try:
        return Areas.model_validate(given)
    except ValidationError as invalid:
        raise InputError(explain_mistake(invalid.errors()[0], Areas, as_flag=False)) from None


def _version_of(areas: Areas) -> str:
    return hashlib.sha256(repr(area_values(areas)).encode()).hexdigest()[:16]
