# A library, not a module, because the tests link it to steer the copy that Weft loads.
stand_in_backend = shared_library(
  'weft-backend-fake',
  'stand-in-backend.c',
  name_prefix: '',
  dependencies: weft_dep,
)

stand_in_backend_folder = meson.current_build_dir()
