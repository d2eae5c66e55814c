/* SPDX-License-Identifier: Apache-2.0 */

/* How many lanes a graph gets. Its edges and its times are made up. */

#include "graph/graph-private.h"
#include "graph/schedule-private.h"

#define N_OPS 1024
#define N_WORKERS 16
#define COST (2 * WEFT_MICROSECOND)

/* Each operation but the first @width follows the one that is @width before it. */
static guint
count_lanes (guint32 width, guint32 first_cost)
{
  WeftGraphNode nodes[N_OPS + 1];
  guint32 predecessors[N_OPS], costs[N_OPS], order[N_OPS];
  guint16 lanes[N_OPS] = { 0 };

  for (guint32 op = 0; op <= N_OPS; op++)
    nodes[op] = (WeftGraphNode){ .first_predecessor = MAX (op, width) - width, .is_plain = TRUE };
  for (guint32 op = 0; op < N_OPS; op++) {
    predecessors[op] = op;
    costs[op] = op == 0 ? first_cost : COST;
  }

  WeftScheduleInput input = { &(WeftGraph){ .n_ops = N_OPS },
                              &(WeftEdges){ .nodes = nodes, .predecessors = predecessors },
                              &(WeftPlacement){ .n_plain = N_OPS, .max_main_lanes = N_WORKERS },
                              costs };

  return weft_order_ops (&input, WEFT_SCHEDULE_PARALLEL, order, lanes);
}

static void
test_follow_the_width (void)
{
  g_assert_cmpuint (count_lanes (1, COST), ==, 1);
  g_assert_cmpuint (count_lanes (4, COST), ==, 4);
  g_assert_cmpuint (count_lanes (N_OPS, COST), ==, N_WORKERS);
}

static void
test_survive_a_preempted_operation (void)
{
  g_assert_cmpuint (count_lanes (1, 3 * WEFT_MILLISECOND), ==, 1);
  g_assert_cmpuint (count_lanes (N_OPS, 3 * WEFT_MILLISECOND), ==, N_WORKERS);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/lanes/follow-the-width", test_follow_the_width);
  g_test_add_func ("/lanes/survive-a-preempted-operation", test_survive_a_preempted_operation);
  return g_test_run ();
}
