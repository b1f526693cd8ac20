// Ending a launch early. All the work of a request runs on fibers, which are simply abandoned.
#pragma once

#include "fiber.h"
#include "protocol.h"
#include "system.h"

namespace lpx {

inline Context server_context;

[[noreturn]] inline void finish(Outcome outcome) {
  control->reply.outcome = outcome;
  Context abandoned;
  switch_context(&abandoned, server_context);
  __builtin_unreachable();
}

[[noreturn, gnu::format(printf, 2, 3)]] inline void fail(Outcome outcome, const char* format, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  vsnprintf(control->reply.detail, sizeof control->reply.detail, format, arguments);
  __builtin_va_end(arguments);
  finish(outcome);
}

}  // namespace lpx
