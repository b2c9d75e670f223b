# Gives the target tracewright::tracewright, which is the header alone.
if(NOT TARGET tracewright::tracewright)
  get_filename_component(_tracewright_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_tracewright_folder "${_tracewright_folder}/../../../include" ABSOLUTE)
  add_library(tracewright::tracewright INTERFACE IMPORTED)
  set_target_properties(tracewright::tracewright PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_tracewright_folder}")
  unset(_tracewright_folder)
endif()
