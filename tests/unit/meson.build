# One folder and one suite for each layer of the core, and for the CPU backend. Each folder's
# meson.build sets `programs`, which maps NAME to the options of test-NAME.c:
#
#   sources, dependencies, c_args, link_args, link_with, export_dynamic   as for executable()
#   env, depends                                                          as for test()
#   engines                       the program runs once for each, which MXNET_ENGINE_TYPE names

subdir('headers')

# The tests load modules from their scratch folders, which a /tmp mounted noexec would refuse.
unit_env = test_env
unit_env.set('TMPDIR', meson.current_build_dir())
unit_env.set('SANITIZER', get_option('b_sanitize'))

scratch = files('scratch.c')
public_headers_dep = weft_dep.partial_dependency(compile_args: true, includes: true)

# The options of a program that calls private functions.
internal_test = {'dependencies': weft_internal_dep}

# The options of a program that runs engines through the conformance kit's harness.
engines_env = unit_env
engines_env.set('WEFT_PLUGIN_PATH', stand_in_engine_folder)
engine_test = {
  'dependencies': [harness_dep, declare_dependency(include_directories: doubles_include)],
  'env': engines_env,
  'depends': [module_links, stand_in_engines, stand_in_backend],
}

# The same with the stand-in backend's GPUs.
devices_env = unit_env
devices_env.set('WEFT_PLUGIN_PATH', stand_in_engine_folder, stand_in_backend_folder)
device_test = engine_test + {'env': devices_env, 'link_with': stand_in_backend}

folders = [
  'base',
  'module',
  'device',
  'engine',
  'tracker',
  'gpu',
  'scheduler',
  'graph',
  'trace',
  'backend-cpu',
]

foreach layer : folders
  subdir(layer)

  foreach name, options : programs
    program = executable(
      'test-' + name,
      layer / 'test-' + name + '.c',
      options.get('sources', []),
      dependencies: [glib_dep, options.get('dependencies', [])],
      c_args: options.get('c_args', []),
      link_args: options.get('link_args', []),
      link_with: options.get('link_with', []),
      export_dynamic: options.get('export_dynamic', false),
    )
    foreach engine : options.get('engines', [''])
      env = options.get('env', unit_env)
      env.set('MXNET_ENGINE_TYPE', engine)
      test(
        (name + ' ' + engine).strip(),
        program,
        suite: ['unit', layer],
        env: env,
        depends: options.get('depends', []),
        protocol: 'tap',
        timeout: 120,
      )
    endforeach
  endforeach
endforeach
