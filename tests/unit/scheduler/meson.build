stack_test = engine_test + {'sources': files('stack-policy.c')}

programs = {
  'accessors': stack_test,
  'direct-push': engine_test,
  'own-queue': stack_test,
  'placement': device_test,
  'policy': engine_test,
  'pushers': engine_test,
  'stealing': stack_test,
  'throttle': internal_test,
}
