// The little of the C library that the engine needs. It is declared here because a machine
// whose only compiler came from pip has no system headers.
#pragma once

#include "../abi.h"

namespace lpx {

using Size = decltype(sizeof 0);

struct LibraryInfo {
  const char* path;
  void* base;
  const char* symbol;
  void* symbol_address;
};

#pragma GCC visibility push(default)
extern "C" {
long read(int file, void* to, Size size);
long write(int file, const void* from, Size size);
void* mmap(void* hint, Size size, int protection, int flags, int file, long offset);
int munmap(void* address, Size size);
void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
char* dlerror();
int dladdr(const void* address, LibraryInfo* info);
int vsnprintf(char* to, Size size, const char* format, __builtin_va_list arguments);
int snprintf(char* to, Size size, const char* format, ...);
}
#pragma GCC visibility pop

constexpr int kReadWrite = 3, kMapShared = 1;
#ifdef __APPLE__
constexpr int kMapAnonymous = 0x1002, kLoadNowAndPrivately = 6;
#else
constexpr int kMapAnonymous = 0x22, kLoadNowAndPrivately = 2;
#endif

}  // namespace lpx
