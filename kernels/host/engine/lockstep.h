// Notices a kernel that relies on a warp's lanes running in lockstep, which here they do not.
//
// In a source that uses `volatile`, each byte of shared memory remembers who last touched it. If
// two lanes of a warp touch it with no synchronisation in between, and it changes, then the result
// depends on their timing. Changes are found by value, because g++ leaves out the check of a
// store that follows a load of the same address.
#pragma once

#include "block.h"
#include "memory.h"

namespace lpx {

class LockstepWatch {
 public:
  void forget_contested() { contested_count_ = 0; }

  void note(u64 address, u64 size, bool is_store) {
    u32 slot = slot_of(address);
    Touch*& touches = touches_[slot - kDynamicSharedSlot];
    if (!touches) touches = allocate();
    for (u64 byte = address; byte < address + size; ++byte)
      note_byte(reinterpret_cast<const u8*>(byte), touches[byte - window_of(slot)], is_store);
  }

  // Called when the current thread stops running.
  void settle() {
    while (contested_count_) {
      auto [byte, value] = contested_[--contested_count_];
      if (*byte != value)
        fail(Outcome::kLockstep, "%s", regions[slot_of(reinterpret_cast<u64>(byte))].variable);
    }
  }

 private:
  struct Touch {
    u64 time;
    u16 thread;
    u8 value;  // before the touch
    bool is_store;
  };
  struct Contested {
    const u8* byte;
    u8 value;
  };
  static constexpr u32 kMaxContested = 1 << 16;

  static Touch* allocate() {
    void* zeros = mmap(nullptr, kMaxSharedSize * sizeof(Touch), kReadWrite, kMapAnonymous, -1, 0);
    return static_cast<Touch*>(zeros);
  }

  void note_byte(const u8* byte, Touch& last, bool is_store) {
    bool unordered = last.thread / kWarpSize == block.current / kWarpSize &&
                     last.time >= block.began_at &&
                     last.time >= block.threads[block.current].synced_at;
    if (!unordered) {
      last = {block.time, u16(block.current), *byte, is_store};
      return;
    }
    bool both_set_a_flag = is_store && last.is_store;
    if (last.thread != block.current && !both_set_a_flag && contested_count_ < kMaxContested)
      contested_[contested_count_++] = {byte, last.value};
  }

  u32 contested_count_;
  Touch* touches_[kEndOfSlots - kDynamicSharedSlot];
  Contested contested_[kMaxContested];
};

inline LockstepWatch lockstep;

}  // namespace lpx
