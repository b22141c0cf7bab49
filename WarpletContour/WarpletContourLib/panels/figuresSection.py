"""The paper's figures, its plots, and export."""

import slicer
from slicer.i18n import tr as _

from warplets.reports.figures import draw_words
from WaveletSuperquadricLib.widgets.controls import ComboBox, ImageLabel, Widget, createRow

from .section import Context, Section


class FiguresSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "figures", _("Figures and tables"), collapsed=True)
        self.form.addRow(self._imageLabel.widget)  # last, so that the status bar stays visible

    def buildForm(self, form: Widget) -> None:
        """Add the plot and export buttons and the figure selector to `form`."""
        toolTip = _("The figure is updated with the curve and the sliders.")
        self._figureComboBox = ComboBox("figure", toolTip, self.context.scheduleRefresh)
        self._imageLabel = ImageLabel("figureImage")
        self._buttons = (
            self.createButton(
                "plotSpectra",
                _("Plot spectra"),
                _("Plot each mode's variance, with and without registration."),
                lambda: self._showPlot("spectra"),
            ),
            self.createButton(
                "plotErrors",
                _("Plot error"),
                _("Plot the error against the number of modes."),
                lambda: self._showPlot("errors"),
            ),
            self.createButton(
                "export",
                _("Export..."),
                _("Write the tables and all figures to a directory."),
                self._exportResults,
            ),
        )
        form.addRow(createRow(*self._buttons))
        form.addRow(self._figureComboBox.widget)

    def updateWidgets(self) -> None:
        """List the available figures, and draw the selected one except during a drag."""
        result = self.parameters.result
        for button in self._buttons:
            button.updateEnabled(self.parameters.noResultReason)
        viewResult = result and result.viewResult
        codebook = viewResult[0] if isinstance(viewResult, tuple) else None
        items = {
            "modes": _("Each mode at -2 to +2 SD"),
            "segments": _("Pieces before and after registration"),
            "pyramid": _("From long pieces to short ones"),
        }
        self._figureComboBox.setItems(items | ({"words": _("Codebook words")} if codebook else {}))
        figureName = self._figureComboBox.currentKey
        if not result:
            self._imageLabel.setImage(None)
        elif codebook and figureName == "words":
            self._imageLabel.setImage(draw_words(codebook))
        elif not self.parameters.isDragging:
            self._imageLabel.setImage(self.logic.figure(self.parameters.curveNode, figureName))

    def _showPlot(self, kind: str) -> None:
        chartNode = self.logic.plot(self.parameters.curveNode, kind)
        slicer.modules.plots.logic().ShowChartInLayout(chartNode)

    def _exportResults(self) -> str | None:
        if not (directory := self.context.dialogs.getExistingDirectory(_("Export to"))):
            return None
        path = self.logic.export(self.parameters.curveNode, directory)
        return _("Wrote {path}").format(path=path)
