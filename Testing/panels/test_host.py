import pytest
import qt


def test_host_rejects_calls_that_pythonqt_rejects():
    button = qt.QPushButton("text")
    for invalid_call in (
        lambda: button.text(),
        lambda: qt.QPushButton(text="text"),
        lambda: setattr(button, "customAttribute", 1),
        lambda: button.connect("clicked(int)", print),
    ):
        with pytest.raises((TypeError, AttributeError)):
            invalid_call()
