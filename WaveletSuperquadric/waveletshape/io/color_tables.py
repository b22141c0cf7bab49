"""A label map's names and colours, for FreeSurfer, Slicer and BIDS."""

from pathlib import Path

from ..structures import LabelTable
from .atomic import write_atomically

# FreeSurfer's last column is the transparency, and Slicer's the opacity.
_OPAQUE_BY_SUFFIX = {".txt": 0, ".ctbl": 255}


def write_color_table(label_table: LabelTable, path: Path) -> None:
    """Write `label_table` to `path`: FreeSurfer's .txt, Slicer's .ctbl, or BIDS's .tsv."""
    labels = sorted(
        (label, "-".join(key.display_name.split())) for key, label in label_table.items()
    )
    if path.suffix == ".tsv":
        lines = ["index\tname\tcolor"]
        lines += [f"{label.value}\t{name}\t#{bytes(label.color).hex()}" for label, name in labels]
    else:
        alpha, lines = _OPAQUE_BY_SUFFIX[path.suffix], ["0 Background 0 0 0 0"]
        lines += [
            " ".join(map(str, (label.value, name, *label.color, alpha))) for label, name in labels
        ]
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\n")
