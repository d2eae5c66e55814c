# The build fails unless each public header compiles by itself, in strict C11 and C++11.

fs = import('fs')

header_languages = {'c': ['c_std=c11']}
if add_languages('cpp', required: false, native: false)
  header_languages += {'cpp': ['cpp_std=c++11']}
endif

foreach language, standard : header_languages
  includers = []
  foreach header : public_headers + [version_header]
    includers += configure_file(
      input: 'alone.in',
      output: fs.stem(header) + '.' + language,
      configuration: {'HEADER': fs.name(header)},
    )
  endforeach

  static_library(
    'headers-' + language,
    includers,
    dependencies: weft_dep.partial_dependency(compile_args: true, includes: true),
    override_options: standard + ['warning_level=3', 'werror=true'],
  )
endforeach
