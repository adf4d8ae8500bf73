"""The page's requests about a shape model."""

from pathlib import Path, PureWindowsPath
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Side
from limbscope.io.limits import MAX_BYTES, check_limit
from limbscope.review import payloads
from limbscope.review.routes_recordings import Message, Name
from limbscope.review.workspace import Workspace, pick


class Placing(Message):
    """A landmark on a vertex, or with none its deletion."""

    name: Name
    vertex: int | None


class FitRequest(Message):
    """A target by its place among the folder's bones and the files that the page has sent."""

    target: int
    side: Side | None = None
    refine: bool = False


def model_routes(workspace: Workspace) -> APIRouter:
    """Make the routes."""
    routes, lock = APIRouter(prefix="/api/models/{number}"), workspace.model_lock
    root, uploads = workspace.catalogue.root, list[Path]()

    def bones() -> list[Path]:
        from limbscope.io.feet import is_bone_file

        return list(filter(is_bone_file, workspace.catalogue.files))

    @routes.get("")
    def model(number: int) -> Response:
        with lock:
            targets = [bone.as_posix().removeprefix(f"{root.as_posix()}/") for bone in bones()]
            return JSONResponse(payloads.model(workspace.model(number)) | {"targets": targets})

    @routes.get("/landmarks")
    def landmarks(number: int) -> Response:
        with lock:
            return JSONResponse(payloads.model_landmarks(workspace.model(number)))

    @routes.post("/landmarks")
    def place(number: int, placing: Placing) -> None:
        with lock:
            workspace.model(number).place(placing.name, placing.vertex)

    @routes.post("/history/{way}")
    def history(number: int, way: Literal["undo", "redo"]) -> None:
        with lock:
            workspace.model(number).step(back=way == "undo")

    @routes.post("/targets")
    async def upload(request: Request, name: str) -> dict[str, int]:
        # The name gives the format and the side. Its folders, if any, are not followed.
        if (name := PureWindowsPath(name).name) in ("", "..") or not name.isprintable():
            raise InputError("The file has no usable name. Rename it.")
        path = workspace.new_folder() / name
        with naming(name), path.open("wb") as file:
            async for chunk in request.stream():
                check_limit("bytes or more", file.tell() + len(chunk), MAX_BYTES, "Simplify it.")
                file.write(chunk)
        uploads.append(path)
        return {"target": len(await run_in_threadpool(bones)) + len(uploads) - 1}

    def fitted(number: int, asked: FitRequest, *, export: bool) -> Response:
        source = pick([*bones(), *uploads], asked.target)
        try:
            with lock:
                files = workspace.model(number)
                if export:
                    folder = workspace.new_folder()
                    made = files.export(source, asked.side, folder, refine=asked.refine)
                    return JSONResponse(workspace.offer(made))
                return JSONResponse(files.fit(source, asked.side, refine=asked.refine))
        except InputError as error:
            raise InputError(str(error).replace(str(source), source.name)) from error

    @routes.post("/fit")
    def fit(number: int, asked: FitRequest) -> Response:
        return fitted(number, asked, export=False)

    @routes.post("/export")
    def export(number: int, asked: FitRequest) -> Response:
        return fitted(number, asked, export=True)

    return routes
