fake_modules = []
foreach name, args : {
  'fake': [],
  'fake-no-descriptor': ['-DNO_DESCRIPTOR'],
  'fake-unresolved': ['-DUNRESOLVED_SYMBOL'],
}
  fake_modules += shared_module(
    name,
    'fake-module-entry.c',
    name_prefix: '',
    c_args: args,
    dependencies: [public_headers_dep, dependency('dl')],
  )
endforeach

loader_test = internal_test + {
  'sources': [scratch, files('fake-module.c', 'linker-lock.c', 'search.c')],
  'link_args': '-Wl,--wrap=dlopen,--wrap=dlclose',
  'export_dynamic': true,
  'depends': fake_modules,
}

programs = {
  'loader': loader_test,
  'module-choice': loader_test,
  'module-file': loader_test,
  'prefix': {
    'sources': scratch,
    'c_args': '-DLIBRARY_PATH="@0@"'.format(libweft.full_path()),
    'dependencies': [public_headers_dep, dependency('dl')],
    'depends': [libweft, module_links],
  },
}
