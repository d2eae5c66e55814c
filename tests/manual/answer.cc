/* SPDX-License-Identifier: Apache-2.0 */

/* The program of doc/mxnet.md. test-shell.sh builds and runs it. */

#include <mxnet/engine.h>

#include <iostream>

int
main ()
{
  mxnet::Engine *engine = mxnet::Engine::Get ();
  mxnet::Engine::VarHandle var = engine->NewVariable ();
  int value = 0;

  engine->PushSync ([&] (mxnet::RunContext) { value = 42; }, mxnet::Context::CPU (), {}, { var });
  engine->WaitForVar (var);
  std::cout << value << '\n';
  engine->DeleteVariable ([] (mxnet::RunContext) {}, mxnet::Context::CPU (), var);
}
