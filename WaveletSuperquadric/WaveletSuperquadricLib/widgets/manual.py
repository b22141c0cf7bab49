"""A window for the manual that ships with the extension. It needs no browser and no network."""

import re
from functools import cache
from pathlib import Path

import qt
import slicer

from waveletshape.io.validation import open_validated

from .controls import Widget

_WINDOW_SIZE_PIXELS = 900, 680
_IMAGE_WIDTH_PIXELS = 840


class ManualWindow:
    """Shows Markdown pages, and follows the links between them."""

    def __init__(self) -> None:
        self.widget = qt.QTextBrowser(slicer.util.mainWindow())
        self.widget.objectName = "waveletShapeManual"
        self.widget.setWindowFlags(qt.Qt.Window)
        self.widget.openLinks = False
        self.widget.resize(*_WINDOW_SIZE_PIXELS)
        self.widget.connect("anchorClicked(QUrl)", self._followLink)
        self._path = Path()

    def showPage(self, path: Path, anchor: str = "") -> None:
        """Show the page `path`, scrolled to the heading with that `anchor`, if it has one."""
        with open_validated(path, "page of the manual") as file:
            text, self._path = file.read_text(encoding="utf-8"), path
        self.widget.searchPaths = [str(path.parent)]
        self.widget.markdown = text
        # Markdown can neither scale an image nor name a heading.
        html = re.sub("<img ", f'<img width="{_IMAGE_WIDTH_PIXELS}" ', self.widget.html)
        self.widget.html = re.sub(r"(<h\d[^>]*>)(.*?)(?=</h\d>)", _addAnchor, html)
        self.widget.windowTitle = text.partition("\n")[0].lstrip("# ")
        self.widget.show()
        self.widget.scrollToAnchor(anchor)
        self.widget.activateWindow()

    def _followLink(self, url: Widget) -> None:
        path = self._path.parent / url.path() if url.path() else self._path
        if not url.isRelative():
            qt.QDesktopServices.openUrl(url)
        elif path.suffix in (".md", "") and path.is_file():
            self.showPage(path, url.fragment())


def _addAnchor(heading: re.Match[str]) -> str:
    name = re.sub(r"<.*?>|&.*?;|[^\w -]", "", heading[2]).lower().replace(" ", "-")
    return f'{heading[1]}<a name="{name}"></a>{heading[2]}'


@cache
def connectHelpLinks() -> ManualWindow | None:
    """Make the links to the manual in Slicer's help box open in a window, and return that."""
    mainWindow = slicer.util.mainWindow()
    if not mainWindow or not (labels := slicer.util.findChildren(mainWindow, "HelpLabel")):
        return None
    window, helpLabel = ManualWindow(), labels[0]

    def openPage(url: Widget) -> None:
        if url.isLocalFile() and (path := Path(url.toLocalFile())).suffix == ".md":
            helpLabel.html = helpLabel.html  # new text keeps the box from opening the link itself
            window.showPage(path)

    helpLabel.connect("anchorClicked(QUrl)", openPage)
    return window
