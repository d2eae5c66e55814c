/* SPDX-License-Identifier: Apache-2.0 */

/* From the arguments of push() and submit() to a task. */

#include "task.h"

/* In the order of the tuple that Engine._start() takes. */
typedef enum {
  OPTION_READS,
  OPTION_WRITES,
  OPTION_PRIORITY,
  OPTION_NAME,
  OPTION_GROUP,
  OPTION_DEVICE,
  N_OPTIONS,
} Option;

static PyObject *option_names[N_OPTIONS];

/* A later option with another name would take an argument away from existing programs. */
static PyObject *reserved_prefix;

gboolean
task_init_keywords (void)
{
  static const char *const names[] = { "reads", "writes", "priority", "name", "group", "device" };

  for (int i = 0; i < N_OPTIONS; i++) {
    if ((option_names[i] = PyUnicode_InternFromString (names[i])) == NULL)
      return FALSE;
  }
  reserved_prefix = PyUnicode_FromString ("weft_");
  return reserved_prefix != NULL;
}

/* Gives N_OPTIONS for a keyword of the function's own. */
static Option
find_option (PyObject *keyword)
{
  Option option = 0;

  /* A keyword that is spelled in the source is interned. */
  while (option < N_OPTIONS && keyword != option_names[option])
    option++;
  if (option == N_OPTIONS) {
    for (option = 0; option < N_OPTIONS && PyUnicode_Compare (keyword, option_names[option]) != 0;)
      option++;
  }
  return option;
}

/* With @options, takes those out of the keywords. */
static gboolean
set_keywords (Task *task, PyObject *const *values, PyObject *keywords, PyObject **options)
{
  g_autoptr (PyObject) kept = NULL;

  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE (keywords); i++) {
    PyObject *keyword = PyTuple_GET_ITEM (keywords, i);
    Option option = options != NULL ? find_option (keyword) : N_OPTIONS;

    if (option < N_OPTIONS) {
      options[option] = values[i] != Py_None ? values[i] : NULL;
      continue;
    }
    if (options != NULL && PyUnicode_Tailmatch (keyword, reserved_prefix, 0, PY_SSIZE_T_MAX, -1)) {
      PyErr_Format (PyExc_TypeError, "%U is no keyword of a task, and those with %U are reserved",
                    keyword, reserved_prefix);
      return FALSE;
    }
    if ((kept == NULL && (kept = PyList_New (0)) == NULL) || PyList_Append (kept, keyword) < 0)
      return FALSE;
    task->args[task->n_args++] = Py_NewRef (values[i]);
  }
  return kept == NULL || (task->keywords = PyList_AsTuple (kept)) != NULL;
}

static gboolean
set_func (Task *task, PyObject *func)
{
  gboolean is_usual = task->kind == TASK_EXECUTED || PyFunction_Check (func) ||
                      PyCFunction_Check (func) || PyMethod_Check (func) ||
                      Py_IS_TYPE (func, &native_type);

  task->func = is_usual ? Py_NewRef (func) : PyObject_CallOneArg (hooks.adapt_function, func);
  return task->func != NULL;
}

static gboolean
set_name (Task *task, PyObject *name)
{
  PyObject *func = PyMethod_Check (task->func) ? PyMethod_GET_FUNCTION (task->func) : task->func;

  if (name == NULL && PyFunction_Check (func))
    name = ((PyFunctionObject *) func)->func_name;
  else if (name == NULL && Py_IS_TYPE (func, &native_type))
    name = native_get_name (func);

  if (name == NULL) {
    task->name = PyCFunction_Check (func) ? ((PyCFunctionObject *) func)->m_ml->ml_name
                                          : Py_TYPE (func)->tp_name;
  } else if (PyUnicode_Check (name)) {
    task->name_owner = Py_NewRef (name);
    task->name = PyUnicode_AsUTF8 (name);
  } else {
    PyErr_Format (PyExc_TypeError, "A task's name must be a str, not %s", Py_TYPE (name)->tp_name);
  }
  return task->name != NULL;
}

static gboolean
read_integer (PyObject *const *options, Option option, gint64 min, gint64 max, gint64 *value)
{
  PyObject *object = options[option];
  int overflow = 0;

  if (object == NULL)
    return TRUE;
  if (!PyIndex_Check (object)) {
    PyErr_Format (PyExc_TypeError, "A task's %U must be an int, not %s", option_names[option],
                  Py_TYPE (object)->tp_name);
    return FALSE;
  }
  *value = PyLong_AsLongLongAndOverflow (object, &overflow);
  if (!PyErr_Occurred () && (overflow != 0 || *value < min || *value > max))
    PyErr_Format (PyExc_ValueError, "A task's %U must be from %lld to %lld", option_names[option],
                  (long long) min, (long long) max);
  return !PyErr_Occurred ();
}

static gboolean
set_device (Task *task, PyObject *device)
{
  GError *error = NULL;

  task->context = task->accesses.gpu;
  if (device == NULL)
    return TRUE;
  if (!PyUnicode_Check (device)) {
    PyErr_Format (PyExc_TypeError, "A task's device must be a str such as 'gpu:0', not %s",
                  Py_TYPE (device)->tp_name);
    return FALSE;
  }

  const char *text = PyUnicode_AsUTF8 (device);
  if (text != NULL && !weft_context_parse (text, &task->context, &error))
    raise_error (error);
  return !PyErr_Occurred ();
}

static gboolean
set_options (Task *task, PyObject *const *options)
{
  gint64 priority = 0, group = 0;

  if (!set_name (task, options[OPTION_NAME]) ||
      !read_integer (options, OPTION_PRIORITY, G_MININT, G_MAXINT, &priority) ||
      !read_integer (options, OPTION_GROUP, 1, G_MAXUINT32, &group))
    return FALSE;

  task->priority = (int) priority;
  task->group = (guint32) group;
  return access_list_add (&task->accesses, task->engine, options[OPTION_READS], USE_READ) &&
         access_list_add (&task->accesses, task->engine, options[OPTION_WRITES], USE_WRITE) &&
         set_device (task, options[OPTION_DEVICE]);
}

/* Futures and weft.STREAM stand for values that are known only when the task runs. */
static gboolean
find_placeholders (Task *task)
{
  gboolean has_futures = FALSE;

  for (Py_ssize_t i = 0; i < task->n_args; i++) {
    PyObject *arg = task->args[i];

    task->has_placeholders |= arg == hooks.stream;
    if (!PyObject_TypeCheck (arg, (PyTypeObject *) hooks.base_future_type))
      continue;
    task->has_placeholders = has_futures = TRUE;
    if ((future_find_var (arg, task->engine) == NULL || !future_is_settled (arg)) &&
        !access_list_add (&task->accesses, task->engine, arg, USE_READ))
      return FALSE;
  }

  /* A native function with a future on either side is called as Python would call it, which also
   * releases the GIL. */
  if (task->kind != TASK_PUSHED || has_futures || !Py_IS_TYPE (task->func, &native_type))
    return TRUE;
  task->native_call = native_bind (task->func, task->args, task->n_positional, task->keywords);
  return task->native_call != NULL;
}

/* An empty context is not kept, since the garbage collector would visit one for each task. */
static gboolean
copy_context_variables (Task *task)
{
  if (task->native_call != NULL)
    return TRUE;
  if ((task->variables = PyContext_CopyCurrent ()) == NULL)
    return FALSE;
  if (PyObject_Length (task->variables) == 0)
    Py_CLEAR (task->variables);
  return TRUE;
}

/* @args begins with the function. */
static Task *
task_new (Engine *engine, TaskKind kind, PyObject *const *args, Py_ssize_t n_args,
          PyObject *keywords, PyObject *option_tuple)
{
  PyObject *options[N_OPTIONS] = { 0 };
  Py_ssize_t n_values = n_args - 1 + (keywords != NULL ? PyTuple_GET_SIZE (keywords) : 0);
  Task *task = g_try_malloc (sizeof *task + (gsize) n_values * sizeof (PyObject *));
  const Frame *frame = task_get_frame ();

  if (task == NULL)
    return (Task *) PyErr_NoMemory ();
  *task = (Task){ .engine = (Engine *) Py_NewRef (engine), .kind = kind };
  atomic_fetch_add_explicit (&engine->n_tasks, 1, memory_order_relaxed);
  task->epoch = frame != NULL && frame->task->engine == engine
                    ? frame->task->epoch
                    : atomic_load_explicit (&engine->epoch, memory_order_relaxed);
  for (Py_ssize_t i = 1; i < n_args; i++)
    task->args[task->n_args++] = Py_NewRef (args[i]);
  task->n_positional = task->n_args;

  for (int i = 0; option_tuple != NULL && i < N_OPTIONS; i++) {
    if (PyTuple_GET_ITEM (option_tuple, i) != Py_None)
      options[i] = PyTuple_GET_ITEM (option_tuple, i);
  }
  if ((keywords == NULL ||
       set_keywords (task, args + n_args, keywords, option_tuple == NULL ? options : NULL)) &&
      set_func (task, args[0]) && set_options (task, options) &&
      (kind == TASK_EXECUTED || find_placeholders (task)) && copy_context_variables (task))
    return task;

  task_drop (task);
  return NULL;
}

static PyObject *
start (Engine *engine, TaskKind kind, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords,
       PyObject *option_tuple)
{
  if (n_args < 1)
    return PyErr_Format (PyExc_TypeError, "A task needs a function as its first argument");
  if (!engine_admit (engine))
    return NULL;

  gboolean is_recorded = graph_is_capturing (engine);
  Task *task =
      task_new (engine, is_recorded ? TASK_PUSHED : kind, args, n_args, keywords, option_tuple);
  if (task == NULL)
    return NULL;
  if (is_recorded) {
    graph_record (task);
    return kind == TASK_PUSHED ? Py_NewRef (Py_None)
                               : PyObject_CallMethod ((PyObject *) engine, "_recorded", NULL);
  }

  g_autoptr (PyObject) outcome = kind == TASK_PUSHED ? Py_NewRef (Py_None) : future_new (engine);
  if (outcome != NULL && kind != TASK_PUSHED)
    task->future = Py_NewRef (outcome);
  if (outcome != NULL && push_with (engine, task_push_locked, task))
    return g_steal_pointer (&outcome);

  task_drop (task);
  return NULL;
}

PyObject *
task_push (Engine *engine, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  return start (engine, TASK_PUSHED, args, n_args, keywords, NULL);
}

PyObject *
task_submit (Engine *engine, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  return start (engine, TASK_SUBMITTED, args, n_args, keywords, NULL);
}

/* The first two arguments are whether it is an Executor's task, and the options. All keywords are
 * the function's. */
PyObject *
task_start (Engine *engine, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  if (n_args < 2 || !PyBool_Check (args[0]) || !PyTuple_Check (args[1]) ||
      PyTuple_GET_SIZE (args[1]) != N_OPTIONS)
    return PyErr_Format (PyExc_TypeError, "_start() takes a bool and a tuple of options first");
  return start (engine, args[0] == Py_True ? TASK_EXECUTED : TASK_SUBMITTED, args + 2, n_args - 2,
                keywords, args[1]);
}
