target_sources(sagitta_app PRIVATE calibration_page.cpp outline.cpp page.cpp plots.cpp scene.cpp
               scene_points.cpp scene_truth.cpp score_page.cpp)

# The style and the scripts are built into the program as their text.
set(assets "")
foreach(name page.css page.js plots.js scene.js view.js display.js)
  file(READ ${name} text)
  string(MAKE_C_IDENTIFIER ${name} identifier)
  string(APPEND assets "constexpr std::string_view ${identifier} = R\"asset(${text})asset\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
file(CONFIGURE OUTPUT generated/assets.inc CONTENT "@assets@" @ONLY)
target_include_directories(sagitta_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
