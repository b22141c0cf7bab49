set(MODULE_NAME WarpletContour)

# Only the files listed here are packaged. A test compares the lists with the folder.
set(MODULE_PYTHON_SCRIPTS
  WarpletContour.py
  WarpletContourLib/__init__.py
  WarpletContourLib/logic/__init__.py
  WarpletContourLib/logic/analysisState.py
  WarpletContourLib/logic/curveDisplay.py
  WarpletContourLib/logic/curves.py
  WarpletContourLib/logic/groups.py
  WarpletContourLib/logic/moduleLogic.py
  WarpletContourLib/logic/overlays.py
  WarpletContourLib/logic/ownership.py
  WarpletContourLib/logic/plots.py
  WarpletContourLib/logic/sampleCurves.py
  WarpletContourLib/panels/__init__.py
  WarpletContourLib/panels/answerText.py
  WarpletContourLib/panels/colorSection.py
  WarpletContourLib/panels/curveSection.py
  WarpletContourLib/panels/figuresSection.py
  WarpletContourLib/panels/groupsSection.py
  WarpletContourLib/panels/methodSection.py
  WarpletContourLib/panels/panel.py
  WarpletContourLib/panels/section.py
  WarpletContourLib/panels/shapeSection.py
  WarpletContourLib/panels/surfaceSection.py
  WarpletContourLib/selftest/__init__.py
  WarpletContourLib/selftest/scenarios.py
  warplets/__init__.py
  warplets/__main__.py
  warplets/api.py
  warplets/applications/__init__.py
  warplets/applications/codebook.py
  warplets/applications/correspondence.py
  warplets/applications/groups.py
  warplets/applications/reference_distance.py
  warplets/applications/search.py
  warplets/applications/segment_windows.py
  warplets/applications/surface.py
  warplets/cli/__init__.py
  warplets/cli/cases.py
  warplets/cli/commands.py
  warplets/cli/groups.py
  warplets/cli/main.py
  warplets/cli/options.py
  warplets/contour.py
  warplets/io/__init__.py
  warplets/io/cohorts.py
  warplets/io/contours.py
  warplets/io/settings.py
  warplets/io/spaces.py
  warplets/method/__init__.py
  warplets/method/analysis.py
  warplets/method/form.py
  warplets/method/layout.py
  warplets/method/polar.py
  warplets/method/polynomials.py
  warplets/method/pyramid.py
  warplets/method/similarity.py
  warplets/method/space.py
  warplets/reports/__init__.py
  warplets/reports/canvas.py
  warplets/reports/colors.py
  warplets/reports/figures.py
  warplets/reports/group_files.py
  warplets/reports/result_files.py
  warplets/settings.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/WarpletContour.png
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
