"""All modal dialogs, in one class so that the self-test can replace them."""

import qt
import slicer


class Dialogs:
    """Each method returns the user's response, and "" or False if they cancelled."""

    def getOpenFileName(self, title: str, nameFilter: str) -> str:
        """Ask, under `title`, for an existing file that matches `nameFilter`."""
        return str(qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", nameFilter))

    def getSaveFileName(self, title: str, defaultName: str, nameFilter: str) -> str:
        """Ask, under `title`, for an output file of `nameFilter`; suggest `defaultName`."""
        parent = slicer.util.mainWindow()
        return str(qt.QFileDialog.getSaveFileName(parent, title, defaultName, nameFilter))

    def getExistingDirectory(self, title: str) -> str:
        """Ask, under `title`, for a directory."""
        return str(qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title))

    def confirmAction(self, question: str) -> bool:
        """Show `question` as plain text, and return whether the user clicked OK."""
        return bool(slicer.util.confirmOkCancelDisplay(question, textFormat=qt.Qt.PlainText))

    def installPackage(self, requirement: str) -> bool:
        """Prompt to install the pip `requirement`, and return whether it is installed."""
        import slicer.packaging

        try:
            slicer.packaging.pip_ensure(requirement, requester="WaveletShape")
        except RuntimeError:
            return False
        return bool(slicer.packaging.pip_check(requirement))
