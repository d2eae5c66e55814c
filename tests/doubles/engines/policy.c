/* SPDX-License-Identifier: Apache-2.0 */

/* A stand-in for a third party's placement policy. */

#include "stand-in-policy.h"

#include <weft/weft-plugin.h>

#include <pthread.h>
#include <string.h>

static guint
place (const WeftOpDesc *op)
{
  g_assert_true (op->context.type != 0 && op->context.id >= 0);
  if (op->context.id == POOL_LAST)
    return WEFT_MAX_POOLS - 1;
  if (op->context.id == POOL_OUT_OF_RANGE)
    return WEFT_MAX_POOLS;
  return (guint) op->context.id;
}

static void
prepare_worker (guint pool)
{
  char name[16] = "";

  g_assert_cmpuint (pool, ==, POOL_PREPARED);
  pthread_getname_np (pthread_self (), name, sizeof name);
  g_assert_true (g_str_has_prefix (name, PLAIN_NAME));
  pthread_setname_np (pthread_self (), PREPARED_NAME);
}

static gboolean
describe_pool (guint pool, const WeftSettings *settings, WeftPoolDesc *desc, GError **error)
{
  g_assert_true (desc->name[0] == '\0' && desc->n_workers == 0 && desc->flags == 0 &&
                 desc->prepare_worker == NULL);
  g_strlcpy (desc->name, PLAIN_NAME, sizeof desc->name);
  desc->n_workers = (guint) weft_settings_get_int (settings, "MXNET_CPU_WORKER_NTHREADS");

  switch (pool) {
  case POOL_URGENT_STREAMS:
    desc->flags = WEFT_POOL_URGENT_STREAMS;
    break;
  case POOL_NO_GUESTS:
    desc->flags = WEFT_POOL_NO_GUESTS;
    break;
  case POOL_NO_OPENMP:
    desc->flags = WEFT_POOL_NO_OPENMP;
    break;
  case POOL_PREPARED:
    desc->prepare_worker = prepare_worker;
    break;
  case POOL_UNENDING_NAME:
    memset (desc->name, 'x', sizeof desc->name);
    break;
  case POOL_UNDESCRIBED:
    g_set_error_literal (error, G_FILE_ERROR, G_FILE_ERROR_NODEV, "The stand-in has no such node");
    return FALSE;
  case POOL_NO_WORKERS:
    desc->n_workers = 0;
    break;
  case POOL_TOO_MANY_WORKERS:
    desc->n_workers = WEFT_MAX_POOL_WORKERS + 1;
    break;
  default:
    break;
  }
  return TRUE;
}

static const WeftPolicy policy = {
  .size = sizeof (WeftPolicy),
  .place = place,
  .describe_pool = describe_pool,
};

WEFT_DEFINE_MODULE (.name = "PolicyStandIn", .policy = &policy)
