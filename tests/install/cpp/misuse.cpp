/* SPDX-License-Identifier: Apache-2.0 */

/* Each line with a comment must give one error, which has the comment's words. */

#include <weft/weft.hpp>

#include <list>

void
misuse (weft::engine engine, weft::var a, weft::future<int> result, weft::graph graph)
{
  auto owning = [owned = std::make_unique<int> ()] {};
  std::vector<double> numbers;
  std::list<int> chain;

  engine.push (owning);                                       // pass it with std::move
  engine.push (weft::reads (a), [] {});                       // The callable comes before
  engine.push ([] { return true; });                          // result would be lost
  engine.push ([] {}, a);                                     // Say what the operation does with the variable
  engine.push ([] {}, "blur");                                // write weft::name
  engine.push ([] (int) {}, 3);                               // for the callable to capture
  engine.push ([] {}, weft::cpu (), weft::gpu ());            // only one name, priority, context
  engine.push ([] {}, weft::grain (3));                       // is for parallel_for
  engine.push ([] {}, weft::reads (numbers));                 // not the object
  engine.push ([] {}, weft::writes (result));                 // Only its own operation writes a future
  engine.submit ([] (int &) {}, result);                      // parameters do not match
  engine.push_async ([] {});                                  // parameters do not match
  engine.parallel_for (0, 9, [] {});                          // takes an index or an element
  engine.parallel_for (0, 9, [n = 0] (int) mutable { n++; }); // must not be mutable
  engine.parallel_for (chain, [] (int) {});                   // one range with random access
  graph.push (numbers);                                       // copied as bytes
  graph.push (weft::priority (2));                            // takes no options
  weft::data<float[3]> triple;                                // For an array write
}

void
misuse_data (weft::engine engine, weft::data<float[]> x, int step)
{
  engine.push ([] {}, x);                             // Say what the operation does with the data
  engine.push ([] {}, weft::reads (x));               // Managed data is no variable
  engine.push ([] (weft::span<float>) {}, x.read ()); // give const arguments
  x.set_reducer ([=] (float a, float b) { return a + b * step; }); // A reducer has no state
  weft::data<std::string> text;                       // must be trivially copyable
  weft::data<int[]> unsized (engine);                 // that of data<T[]> one
  weft::wrap (engine, std::vector<int> ());           // this is a temporary
}

void
misuse_macros (WeftVar *a)
{
  WeftOpDesc reader = { WEFT_READS (a) };      // In C++, use weft::reads
  WeftOpDesc writer = { WEFT_WRITES (a) };     // In C++, use weft::writes
  WeftOpDesc adder = { WEFT_COMMUTES (a, a) }; // In C++, use weft::commutes
  WeftOpDesc user = { WEFT_USES ({}) };        // In C++, use weft::data
}
