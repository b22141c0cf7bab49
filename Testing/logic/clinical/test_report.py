from dataclasses import replace
from datetime import date

import numpy as np
import pypdfium2
import pytest

import waveletshape
from patients import LEFT, RIGHT, make_reference, make_visit, read_pdf_pages
from waveletshape import InputError
from waveletshape.clinical.change import Change, StructureChange
from waveletshape.clinical.demographics import Demographics
from waveletshape.clinical.signal import Signal
from waveletshape.clinical.surface_change import SurfaceChange
from waveletshape.reports.patient.pdf import Font, Page, encode_document
from waveletshape.workflows.visits import create_visit

IDENTIFIERS = {"Name": "Zoë (Doe) \\ Şahin", "Case": "scan-4711"}


@pytest.fixture(scope="module")
def change():
    visits = [
        make_visit(
            seed=index,
            left_ratio=ratio,
            demographics=Demographics(60 + 2 * index, "female"),
            date=date(2031 + 2 * index, 3, 4),
            day=730.5 * index,
            identifiers=IDENTIFIERS,
        )
        for index, ratio in enumerate((1, 0.7))
    ]
    return waveletshape.measure_change(visits)


def test_the_report_answers_both_questions_on_one_page(change, tmp_path):
    reference = make_reference(shapes=change.visits[0].result.shapes_by_structure)
    waveletshape.write_report(change, path := tmp_path / "report.pdf", norms=reference)
    (text,) = read_pdf_pages(path)
    for expected in (
        "For research use only",
        "62 years, female",
        "Below the 5th percentile: left bean.",
        f"Left bean: smaller by {-change['left'].percent:.1f}%",
        "Right bean: no change beyond",
        f"Left bean {change.visits[1].result['left'].volume_mm3 / 1000:.2f}",
        "Synthetic: 40 controls",
        "Percentile curves",
        "Surface displacement",
        "bean digest",
    ):
        assert expected in text
    assert not any(
        word in text or word.encode() in path.read_bytes() for word in ("Doe", "scan-4711", "2033-")
    )


def test_identifiers_appear_on_request_as_text(change, tmp_path):
    waveletshape.write_report(change, path := tmp_path / "report.pdf", identifiers=True)
    (text,) = read_pdf_pages(path)
    assert "Name: Zoë (Doe) \\ Sahin. Case: scan-4711" in text
    assert "2033-03-04" in text
    assert "No percentiles. This model has no reference" in text


def test_the_patients_left_is_beside_the_letter_l(tmp_path):
    visit = make_visit()
    waveletshape.write_report(visit, path := tmp_path / "report.pdf")
    page = pypdfium2.PdfDocument(path.read_bytes())[0]
    pixels, text = (
        np.asarray(page.render(scale=3).to_pil().convert("RGB"), int),
        page.get_textpage(),
    )
    for key, letter in ((LEFT, "L"), (RIGHT, "R")):
        color = visit.result.label_table[key].color
        rows, columns = np.nonzero(np.abs(pixels[:, : 3 * 212] - color).max(axis=2) < 25)
        first_slice = rows < rows.min() + 3 * 60
        letters = {
            x: text.search(x, match_case=True, match_whole_word=True).get_next()[0] for x in "LR"
        }
        distances = {
            x: abs(text.get_charbox(i)[0] - columns[first_slice].mean() / 3)
            for x, i in letters.items()
        }
        assert min(distances, key=distances.get) == letter


def test_the_fullest_report_of_the_brain_model_has_two_pages(brain_result, tmp_path):
    visit = create_visit(brain_result, "brain", "digest", {"age": 50, "sex": "F"})
    findings = [
        replace(item, verdict="review", reason=f"{item.structure_id} " * 9) for item in brain_result
    ]
    visit = replace(
        visit,
        result=replace(brain_result, findings=tuple(findings)),
        identifiers={"Name": "x " * 900},
    )
    shapes = brain_result.shapes_by_structure
    items = {
        key: StructureChange(
            key, SurfaceChange(-9, 1, np.zeros(len(shape.vertices))), 1, "Note " * 99
        )
        for key, shape in shapes.items()
    }
    values = dict.fromkeys(shapes, 1.25)
    signal = Signal(visit.scan_type, visit.result, np.eye(4), values, values)
    reference = replace(make_reference(shapes=shapes), credit="Credit " * 200)
    reference = replace(reference, coverage=replace(reference.coverage, icv_range_mm3=None))
    path, change = tmp_path / "report.pdf", Change((visit,) * 20, items)
    waveletshape.write_report(change, path, norms=reference, signals=[signal] * 2, identifiers=True)
    first, second = read_pdf_pages(path)
    assert "Brain stem" in first
    assert second.count("Signal in") == 2


def test_text_widths_are_those_of_the_renderer():
    page, text = Page(), "".join(map(chr, range(33, 127))) + " |"
    page.draw_text(10, 50, text, Font(10))
    text_page = pypdfium2.PdfDocument(encode_document([page], ""))[0].get_textpage()
    right = text_page.get_charbox(len(text) - 1, loose=True)[2]
    assert right - 10 == pytest.approx(Font(10).measure_text(text), abs=0.3)


def test_what_cannot_be_reported_is_refused(change, sample_result, tmp_path):
    first, last = change.visits
    signal = Signal(first.scan_type, first.result, np.eye(4), {}, {})
    for source, name, signals, cause in (
        (last, "report.pdf", [signal], "another visit"),
        (first, "report.pdf", [signal] * 3, "up to 2"),
        (first, "report.png", [], r"\.pdf"),
        (sample_result, "report.pdf", [], "segment_visit"),
        (tmp_path, "report.pdf", [], "holds no result"),
    ):
        with pytest.raises(InputError, match=cause):
            waveletshape.write_report(source, tmp_path / name, signals=signals)
    assert not any(tmp_path.iterdir())
