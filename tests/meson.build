test_env = environment(
  {
    'G_DEBUG': 'gc-friendly',
    # GLib's slice allocator hides leaks and races from the sanitizers.
    'G_SLICE': 'always-malloc',
  },
)

engine_names = ['NaiveEngine', 'ThreadedEngine', 'ThreadedEnginePerDevice']

subdir('doubles')
subdir('unit')
subdir('toolkit')
subdir('conformance')
subdir('examples')
subdir('bench')
