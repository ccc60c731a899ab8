// A child process that shares memory with its parent. The two take turns, passing one byte.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tightlane {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// Sparse: only the pages that are touched take memory.
class SharedMemory {
 public:
  explicit SharedMemory(std::size_t bytes);
  // In the child: the memory that its parent gave it.
  static SharedMemory inherit();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return data_; }
  int descriptor() const { return file_.number(); }

 private:
  explicit SharedMemory(Descriptor file);

  Descriptor file_;
  std::size_t bytes_;
  std::byte* data_;
};

// A program that forks children on request, which is quicker than starting each anew. They become
// this process's own.
class ForkServer {
 public:
  // A program named without a folder is sought on PATH.
  ForkServer(const std::filesystem::path& program, std::vector<std::string> arguments);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  // From any thread. The child first writes its id to `socket`.
  void request(const std::vector<std::string>& arguments, int socket, int memory) const;

 private:
  Descriptor socket_;
  pid_t id_;
};

// The child has the first turn. It dies with
// the thread that made it.
class Child {
 public:
  enum class Reply : std::uint8_t { kDone, kDied, kTimedOut };

  Child(const std::filesystem::path& program, std::vector<std::string> arguments,
        const SharedMemory& memory);
  Child(const ForkServer& server, const std::vector<std::string>& arguments,
        const SharedMemory& memory);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void give_turn();
  // Throws `Interrupted` rather than wait or blame the child once the program is told to stop.
  // Its patience starts anew whenever `has_progressed` says so.
  Reply await_turn(std::chrono::milliseconds patience,
                   const std::function<bool()>& has_progressed = {});
  // After `kDied`: "was killed by signal 11 (Segmentation fault)".
  std::string cause_of_death();

 private:
  Descriptor socket_;
  pid_t id_ = -1;
};

// In the child: ends its turn and waits for the next. False once the parent has gone.
bool yield_to_parent();

}  // namespace tightlane
