"""Fixtures for tests that need a scene."""

import logging
import sys

import pytest
import slicer
import vtk

from . import mrml


@pytest.fixture(autouse=True)
def scene(monkeypatch, caplog):
    """An empty scene. A test fails on any warning, and on exceptions that VTK or Qt only print."""
    mrml.start_scene()
    unhandled_errors, output_window = [], vtk.vtkStringOutputWindow()
    monkeypatch.setattr(
        sys, "excepthook", lambda _type, error, _trace: unhandled_errors.append(error)
    )
    vtk.vtkOutputWindow.SetInstance(output_window)
    yield slicer.mrmlScene
    slicer.mrmlScene.Clear(0)
    vtk.vtkOutputWindow.SetInstance(None)
    if unhandled_errors:
        raise unhandled_errors[0]
    records = caplog.get_records("call")
    assert not [record for record in records if record.levelno >= logging.WARNING]
    assert not output_window.GetOutput(), output_window.GetOutput()
