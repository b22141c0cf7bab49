"""Widget wrappers and factories, limited to what PythonQt exposes under both Qt 5 and Qt 6.

Every `name` is a Qt object name, by which the self-test finds the widget.
"""

import html
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ctk
import qt
import slicer
from PIL.Image import Image

type Widget = Any  # a Qt object; PythonQt's wrappers have no type annotations
type Callback = Callable[[], object]

_IMAGE_WIDTH_PIXELS = 420
_FEEDBACK_MS = 1500
_BUTTON_PADDING_PIXELS = 12


class Button:
    """A push button, or if `isCheckBox` a check box, that calls `onClick`.

    While it is disabled, its tooltip gives the reason.
    """

    def __init__(
        self, name: str, text: str, toolTip: str, onClick: Callback, *, isCheckBox: bool = False
    ) -> None:
        self.widget = qt.QCheckBox(text) if isCheckBox else qt.QPushButton(text)
        self.toolTip, self._text = toolTip, text
        self.widget.objectName = name
        self.widget.toolTip = toolTip
        self.widget.connect("clicked()", onClick)
        self._feedbackTimer = createSingleShotTimer(lambda: self.widget.setText(self._text))

    def click(self) -> None:
        """Click the button, unless it is disabled."""
        self.widget.click()

    def showFeedback(self, text: str) -> None:
        """Show `text` on the button for a moment."""
        self.widget.text = text
        self._feedbackTimer.start(_FEEDBACK_MS)

    def updateEnabled(self, *disabledReasons: str | bool | None) -> None:
        """Disable the button with the first non-empty text of `disabledReasons`, or enable it.

        For example `button.updateEnabled(not scan and "Load a scan first.")`.
        """
        disabledReason = next(filter(None, disabledReasons), "")
        self.widget.enabled = not disabledReason
        self.widget.toolTip = disabledReason or self.toolTip


class ComboBox:
    """A combo box whose items have keys. `onChanged` is not called for changes by `setItems`."""

    def __init__(self, name: str, toolTip: str, onChanged: Callback | None = None) -> None:
        self.widget = qt.QComboBox()
        self.widget.objectName = name
        self.widget.toolTip = toolTip
        self.widget.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self._items: dict[str, str] = {}
        if onChanged:
            self.widget.connect("currentIndexChanged(int)", lambda _index: onChanged())

    @property
    def currentKey(self) -> str:
        """The selected item's key; empty if there are no items."""
        return list(self._items)[self.widget.currentIndex] if self._items else ""

    def setItems(self, items: Mapping[str, str], key: str | None = None) -> None:
        """Show `items` (text by key). Select `key` if it is one, or else keep the selection."""
        key = key if key is not None and key in items else self.currentKey
        self.widget.blockSignals(True)
        if items != self._items:
            self._items = dict(items)
            self.widget.clear()
            for text in items.values():
                self.widget.addItem(text)
        if key in items:
            self.widget.currentIndex = list(items).index(key)
        self.widget.blockSignals(False)


class Slider:
    """A slider with a spin box. `onChanged` is not called for changes by `setValueAndRange`."""

    def __init__(self, name: str, toolTip: str, onChanged: Callback, unit: str = "") -> None:
        self.widget = ctk.ctkSliderWidget()
        self.widget.objectName = name
        self.widget.toolTip = toolTip
        self.widget.suffix = unit
        self.widget.decimals = 1 if unit else 0
        self.widget.connect("valueChanged(double)", lambda _value: onChanged())

    @property
    def value(self) -> float:
        return float(self.widget.value)

    def setValueAndRange(self, value: float, minimum: float, maximum: float) -> None:
        """Set `value`, and the range `minimum` to `maximum`, extended to contain `value`."""
        self.widget.blockSignals(True)
        self.widget.maximum = max(maximum, value)
        self.widget.minimum = min(minimum, value)
        self.widget.value = value
        self.widget.blockSignals(False)


class ImageLabel:
    """Displays a Pillow image, scaled to the usual width of a module panel."""

    def __init__(self, name: str) -> None:
        self.widget = createLabel(name)
        self.widget.visible = False

    def setImage(self, image: Image | None) -> None:
        """Display `image`, or hide the label if it is None."""
        self.widget.visible = image is not None
        if image:
            size = _IMAGE_WIDTH_PIXELS, _IMAGE_WIDTH_PIXELS * image.height // image.width
            with tempfile.TemporaryDirectory() as directory:
                image.resize(size).save(path := f"{directory}/image.bmp")
                self.widget.pixmap = qt.QPixmap(path)


def createLabel(name: str = "", text: str = "") -> Widget:
    """Return a word-wrapping label with the object `name` and `text`.

    Its format is plain text, so that names of scans and files are not parsed as markup.
    """
    label = qt.QLabel()
    label.objectName = name
    label.textFormat = qt.Qt.PlainText
    label.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Minimum)  # or lines are clipped
    label.wordWrap = True
    label.text = text
    return label


def createLineLabel(name: str) -> Widget:
    """Return a label of one line, with the object `name`. A wrapping one reserves spare lines."""
    label = createLabel(name)
    label.wordWrap = False
    label.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
    return label


def formatPlainToolTip(text: str) -> str:
    """Return a wrapping tooltip that shows `text` literally, though Qt reads tooltips as markup."""
    return text and "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"


def setMessage(label: Widget, text: str) -> None:
    """Set the `text` of `label`, and hide the label if that is empty."""
    label.text = text
    label.visible = bool(text)


def createCheckBox(name: str, text: str, toolTip: str, *, checked: bool = False) -> Widget:
    """Return a check box with the object `name`, `text`, `toolTip` and initial state `checked`."""
    checkBox = qt.QCheckBox(text)
    checkBox.objectName = name
    checkBox.toolTip = toolTip
    checkBox.checked = checked
    return checkBox


def createLineEdit(name: str, toolTip: str, placeholder: str = "") -> Widget:
    """Return a line edit with the object `name`, `toolTip` and `placeholder` text."""
    lineEdit = qt.QLineEdit()
    lineEdit.objectName = name
    lineEdit.toolTip = toolTip
    lineEdit.placeholderText = placeholder
    return lineEdit


def createNodeSelector(
    name: str, toolTip: str, nodeTypes: Sequence[str], onChanged: Callback
) -> Widget:
    """Return a selector, with the object `name` and `toolTip`, of nodes of exactly `nodeTypes`.

    It calls `onChanged` for every change of the selection. The caller sets its scene.
    """
    selector = slicer.qMRMLNodeComboBox()
    selector.objectName = name
    selector.toolTip = toolTip
    selector.nodeTypes = list(nodeTypes)
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.connect("currentNodeIDChanged(QString)", lambda _nodeId: onChanged())
    return selector


def createCollapsedGroupBox(name: str, title: str) -> tuple[Widget, Widget]:
    """Return a collapsed group box with the object `name` and `title`, and its form layout."""
    groupBox = ctk.ctkCollapsibleGroupBox()
    groupBox.objectName = name
    groupBox.title = title
    groupBox.collapsed = True
    return groupBox, qt.QFormLayout(groupBox)


def createRow(*items: Button | ComboBox | Widget, isCompact: bool = False) -> Widget:
    """Return a horizontal layout of `items`. If `isCompact`, buttons may shrink to their text."""
    layout = qt.QHBoxLayout()
    for item in items:
        widget = item.widget if isinstance(item, Button | ComboBox) else item
        if isCompact and widget.inherits("QPushButton"):
            textWidth = widget.fontMetrics().boundingRect(widget.text).width()
            widget.minimumWidth = textWidth + _BUTTON_PADDING_PIXELS
        layout.addWidget(widget)
    if isCompact:
        layout.setSpacing(3)
    return layout


def createSingleShotTimer(onTimeout: Callback) -> Widget:
    """Return a stopped single-shot timer that calls `onTimeout`."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", onTimeout)
    return timer
