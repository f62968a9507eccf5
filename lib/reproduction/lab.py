"""A hook for `make lab`, so that running a notebook leaves the checkout as it was."""

import json
import subprocess
from pathlib import Path
from typing import Any


def keep_unedited(model: dict[str, Any], path: str, contents_manager: Any, **options: Any) -> None:
    """JupyterLab saves by itself after a run. Unless a cell was edited, save the committed notebook in its place."""
    if model.get("type") != "notebook" or "content" not in model:
        return
    file = Path(contents_manager.root_dir, path.strip("/"))
    try:
        text = subprocess.check_output(["git", "show", f":./{file.name}"], cwd=file.parent, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):  # a notebook of the user's own
        return
    committed = json.loads(text)
    if _written(committed) == _written(model["content"]):
        model["content"] = committed


def _written(notebook: dict[str, Any]) -> list[tuple]:
    """What a person put into the notebook. JupyterLab adds an empty cell after the last one that is run."""
    cells = [
        (cell["cell_type"], "".join(cell["source"]), cell["metadata"].get("tags", [])) for cell in notebook["cells"]
    ]
    return [cell for cell in cells if cell[1]]
