"""The subset of Slicer's application API that a scripted module needs, with a real scene."""

import os
import sys
import unittest
from functools import cache
from types import ModuleType

import slicer
from PyQt5 import QtCore, QtWidgets

from . import mrml, pythonqt, widgets


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        """Slicer's implementation adds the Reload buttons of developer mode."""


def _install_module(name, **members):
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)


@cache
def start_application():
    """Install `qt`, `ctk` and the missing parts of `slicer`; return the `QApplication`."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    application = QtWidgets.QApplication([])
    application.setOrganizationName("WaveletShape tests")
    QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
    scope = QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope
    QtCore.QSettings.setPath(*scope, mrml.start_scene().temporary_directory.name)
    pythonqt.install_qt_module()
    _install_module(
        "ctk",
        ctkCollapsibleButton=pythonqt.WrappedClass(widgets.ctkCollapsibleButton),
        ctkSliderWidget=pythonqt.WrappedClass(widgets.ctkSliderWidget),
        ctkCollapsibleGroupBox=pythonqt.WrappedClass(widgets.ctkCollapsibleGroupBox),
    )
    _install_module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
    _install_module(
        "slicer.ScriptedLoadableModule",
        ScriptedLoadableModule=ScriptedLoadableModule,
        ScriptedLoadableModuleWidget=ScriptedLoadableModuleWidget,
        ScriptedLoadableModuleTest=unittest.TestCase,
    )
    slicer.qMRMLNodeComboBox = pythonqt.WrappedClass(widgets.qMRMLNodeComboBox)
    slicer.app.topLevelWidgets = lambda: ()  # there is no main window
    slicer.app.processEvents = application.processEvents
    return application


@cache
def open_module(name):
    """Return the widget of the module `name`, set up as Slicer does it."""
    start_application()
    import qt

    parent = qt.QWidget()
    qt.QVBoxLayout(parent)
    widget = getattr(__import__(name), f"{name}Widget")(parent)
    widget.setup()
    widget.exit()  # as when the user switches to another module
    return widget
