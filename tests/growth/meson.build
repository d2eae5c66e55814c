# The benchmark times the same jobs.
growth_sources = files('cancel.c', 'commute.c', 'failures.c', 'main.c', 'pushers.c', 'waits.c')

if not has_tests
  subdir_done()
endif

growth_program = executable('weft-growth', growth_sources, dependencies: weft_dep)
valgrind = find_program('valgrind', required: false)

if valgrind.found() and get_option('b_sanitize') == 'none'
  test(
    'growth',
    import('python').find_installation(),
    args: [files('test-growth.py'), valgrind.full_path(), growth_program],
    suite: 'growth',
    env: test_env,
    depends: module_links,
    protocol: 'tap',
    priority: 1,
    timeout: 300,
  )
endif
