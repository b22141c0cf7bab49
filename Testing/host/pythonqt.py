"""A `qt` module over PyQt5 that is at least as strict as Slicer's PythonQt.

A Qt property hides its getter, unknown attributes and keyword arguments are rejected, and signals
are connected by their exact signature.
"""

import sys
from inspect import isbuiltin
from types import ModuleType

from PyQt5 import QtCore, QtGui, QtWidgets

_REMOVED_IN_QT6 = {"currentIndexChanged(QString)", "activated(QString)", "valueChanged(QString)"}
_OVERLOADS = {"int": int, "QString": str}


class WrappedObject:
    """A proxy that exposes a `QObject` as PythonQt does."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        if self._get_property(name).isValid():
            return _wrap_value(self._target.property(name))
        member = getattr(self._target, name)
        if name.startswith("_"):
            raise AttributeError(f"{name} is not exposed")
        if isinstance(member, QtCore.pyqtBoundSignal):
            member = member.emit  # calling a signal emits it; it is connected by its signature
        return lambda *arguments: _wrap_value(member(*map(_unwrap_value, arguments)))

    def __setattr__(self, name, value):
        if not self._get_property(name).isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        if not self._target.setProperty(name, _unwrap_value(value)):
            raise TypeError(f"The property {name} does not accept the value {value!r}")

    def connect(self, signature, slot):
        """Connect `slot` to the signal with exactly this `signature`."""
        if self._target.metaObject().indexOfSignal(signature) < 0 or signature in _REMOVED_IN_QT6:
            raise AttributeError(f"{type(self._target).__name__} has no signal {signature}")
        name, types = signature.rstrip(")").split("(")
        signal, argument_count = getattr(self._target, name), len(types.split(",")) if types else 0
        signal = signal[_OVERLOADS[types]] if types in _OVERLOADS else signal
        signal.connect(lambda *arguments: slot(*arguments[:argument_count]))
        return True

    def _get_property(self, name):
        meta_object = self._target.metaObject()
        return meta_object.property(meta_object.indexOfProperty(name))


class WrappedClass:
    """Constructs wrapped objects, and exposes the class's enums and static functions."""

    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return _wrap_value(self._target(*map(_unwrap_value, arguments)))

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if isbuiltin(member):
            return lambda *arguments: member(*map(_unwrap_value, arguments))
        return member


def _wrap_value(value):
    if isinstance(value, list):
        return tuple(map(_wrap_value, value))
    return WrappedObject(value) if isinstance(value, QtCore.QObject) else value


def _unwrap_value(value):
    return value._target if isinstance(value, WrappedObject) else value


def install_qt_module():
    """Make `import qt` give the wrapped classes of PyQt5."""

    def find_class(name):
        for library in (QtCore, QtGui, QtWidgets):
            if name.startswith("Q") and hasattr(library, name):
                return WrappedClass(getattr(library, name))
        raise AttributeError(name)

    sys.modules["qt"] = module = ModuleType("qt")
    module.__getattr__ = find_class
