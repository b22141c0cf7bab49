cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(WaveletShape)

# The three addresses stay empty until the project has a public home; see docs/developer/releasing.md.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CONTRIBUTORS "The WaveletShape contributors")
set(EXTENSION_DESCRIPTION "Outlines the hippocampus and other deep brain structures in a head MRI, measures their volume, shape and change, and learns new structures from a few cases. It is for research only, and needs no GPU or download.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(WaveletSuperquadric)
add_subdirectory(WarpletContour)

# Help opens the manual from beside the modules' directory, as in a checkout.
set(manual_root ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/..)
install(DIRECTORY docs DESTINATION ${manual_root} COMPONENT RuntimeLibraries)
install(DIRECTORY Resources/Screenshots DESTINATION ${manual_root}/Resources COMPONENT RuntimeLibraries)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${manual_root} COMPONENT RuntimeLibraries)
set(data_directory WaveletSuperquadric/waveletshape/data)
install(DIRECTORY ${data_directory}/ DESTINATION ${manual_root}/${data_directory}
  COMPONENT RuntimeLibraries FILES_MATCHING PATTERN "NOTICE*.md")

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
