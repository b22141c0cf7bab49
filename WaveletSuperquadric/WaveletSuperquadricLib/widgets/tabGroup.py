"""Tabs whose hidden pages take no space, unlike those of a `QTabWidget`."""

import qt

from .controls import Callback, Widget


class TabGroup:
    """A tab bar with the object `name`, above its current page. A switch calls `onChanged`."""

    def __init__(self, name: str, onChanged: Callback) -> None:
        self.widget, self._tabBar, self._onChanged = qt.QWidget(), qt.QTabBar(), onChanged
        self._tabBar.objectName = name
        self._tabBar.connect("currentChanged(int)", lambda _index: self._showCurrentPage())
        self._layout = createColumn(self.widget)
        self._layout.addWidget(self._tabBar)
        self._pages: list[Widget] = []

    def addPage(self, title: str, widgets: list[Widget]) -> None:
        """Add a tab called `title`, with `widgets` from top to bottom."""
        layout = createColumn(page := qt.QWidget())
        for widget in widgets:
            layout.addWidget(widget)
        self._pages.append(page)
        self._layout.addWidget(page)
        self._tabBar.addTab(title)
        self._showCurrentPage()

    def hidesWidget(self, widget: Widget) -> bool:
        """Return whether `widget` is on a page other than the current one."""
        return self._findPageIndex(widget) not in (None, self._tabBar.currentIndex)

    def revealWidget(self, widget: Widget) -> None:
        """Switch to the page of `widget`, if it is on one."""
        if (index := self._findPageIndex(widget)) is not None:
            self._tabBar.currentIndex = index

    def _findPageIndex(self, widget: Widget) -> int | None:
        return next((i for i, page in enumerate(self._pages) if page.isAncestorOf(widget)), None)

    def _showCurrentPage(self) -> None:
        for index, page in enumerate(self._pages):
            page.visible = index == self._tabBar.currentIndex
        self._onChanged()


def createColumn(parent: Widget) -> Widget:
    """Give `parent` a compact vertical layout, and return it."""
    layout = qt.QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    return layout
