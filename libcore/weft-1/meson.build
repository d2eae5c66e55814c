# The library looks for modules in the folder weft-1 beside itself. These links give the build tree
# the layout of an installed one.
module_links = []
foreach module : modules
  module_links += custom_target(
    input: module,
    output: '@PLAINNAME@',
    command: ['ln', '-sf', '../..' / '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
  )
endforeach
