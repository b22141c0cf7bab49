"""The sliders of the reconstruction, and its error."""

from slicer.i18n import tr as _

from WaveletSuperquadricLib.widgets.controls import Slider, Widget, createLabel, setMessage

from .section import Context, Section

_MAX_TERM_COUNT = 10


class ShapeSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "shape", _("Local shape"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the three sliders and the summary to `form`."""
        self._lengthSlider = Slider(
            "length",
            _("The curve is divided into overlapping pieces of this length."),
            lambda: self._updateSettings(length=self._lengthSlider.value),
            " mm",
        )
        self._termSlider = Slider(
            "terms",
            _("Polynomial terms per piece: 2 is a straight line, and 4 can form an S."),
            lambda: self._updateSettings(terms=round(self._termSlider.value)),
        )
        self._modeSlider = Slider(
            "modes",
            _("The number of modes of variation that reconstruct each piece."),
            lambda: self._updateSettings(modes=round(self._modeSlider.value)),
        )
        self._summaryLabel = createLabel("summary")
        form.addRow(_("Piece length:"), self._lengthSlider.widget)
        form.addRow(_("Terms:"), self._termSlider.widget)
        form.addRow(_("Modes:"), self._modeSlider.widget)
        form.addRow(self._summaryLabel)

    def updateWidgets(self) -> None:
        """Show the effective settings and the reconstruction error."""
        parameters = self.parameters
        hasCurve = bool(parameters.curveNode)
        # The sliders stay enabled after an error, since moving them back may be the remedy.
        isEditable = hasCurve and not parameters.state.record.get("space")
        self._lengthSlider.widget.enabled = self._termSlider.widget.enabled = isEditable
        self._modeSlider.widget.enabled = hasCurve
        if not parameters.result:
            setMessage(self._summaryLabel, "")
            return
        analysis = parameters.result.analysis
        contourLength = analysis.contour.length
        self._lengthSlider.setValueAndRange(
            analysis.segment_length_mm, max(contourLength / 64, 0.1), contourLength / 2
        )
        self._termSlider.setValueAndRange(analysis.settings.terms, 2, _MAX_TERM_COUNT)
        self._modeSlider.setValueAndRange(analysis.mode_count, 0, len(analysis.spectrum))
        text = _("Reconstructed from {count} pieces to {error:.2f} mm RMS.")
        text = text.format(count=len(analysis.scores), error=analysis.rms_mm)
        if not parameters.isDragging and analysis.has_self_intersection:
            text += " " + _("It intersects itself.")
        setMessage(self._summaryLabel, text)

    def _updateSettings(self, **changes: object) -> None:
        if self.parameters.curveNode:
            self.parameters.state.updateSettings(**changes)
        self.context.scheduleRefresh()
