#include "core/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <optional>
#include <utility>

#include "core/error.h"
#include "core/interrupt.h"

namespace tightlane {
namespace {

// The child finds them under these numbers.
constexpr int kSocket = 3;
constexpr int kMemory = 4;

template <typename T>
T checked(T result, const char* action) {
  if (result < 0) throw Error("cannot {}: {}", action, std::strerror(errno));
  return result;
}

// Renumbered past the child's two, so that handing one over never closes the other.
Descriptor above_inherited(const Descriptor& file) {
  return Descriptor(checked(fcntl(file.number(), F_DUPFD_CLOEXEC, kMemory + 1), "open a file"));
}

Descriptor create_memory(std::size_t bytes) {
  const Descriptor file(checked(memfd_create("tightlane", MFD_CLOEXEC), "create shared memory"));
  checked(ftruncate(file.number(), static_cast<off_t>(bytes)), "size shared memory");
  return above_inherited(file);
}

// Gives the far end.
Descriptor connect(Descriptor& near_end, int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  near_end = Descriptor(ends[0]);
  return above_inherited(Descriptor(ends[1]));
}

// The child finds `files` from kSocket on.
pid_t spawn(const std::filesystem::path& program, std::vector<std::string> arguments,
            std::initializer_list<int> files) {
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int number = kSocket;
  for (const int file : files) posix_spawn_file_actions_adddup2(&actions, file, number++);
  pid_t id = -1;
  const int failure = posix_spawnp(&id, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start {}: {}", program.string(), std::strerror(failure));
  return id;
}

void end_process(pid_t id) {
  kill(-id, SIGKILL);
  kill(id, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0));
}

bool send_turn(int socket) {
  const char turn = 0;
  return TEMP_FAILURE_RETRY(send(socket, &turn, 1, MSG_NOSIGNAL)) == 1;
}

// Waking a sleeper takes longer than most turns do, so it looks a few times first.
int wait_until_readable(int socket, int milliseconds) {
  pollfd watched{.fd = socket, .events = POLLIN};
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (poll(&watched, 1, 0) == 0 && std::chrono::steady_clock::now() < give_up) sched_yield();
  return static_cast<int>(TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)));
}

std::chrono::milliseconds processor_time(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::milliseconds(used.tv_sec * 1000 + used.tv_nsec / 1000000);
}

// Its main thread, that is: others may tick beside one that waits for ever.
bool is_asleep(pid_t process) {
  std::string fields;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), fields);
  return !fields.substr(fields.rfind(')') + 1).starts_with(" R");
}

bool receive_turn(int socket) {
  char turn = 0;
  return TEMP_FAILURE_RETRY(read(socket, &turn, 1)) == 1;
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

SharedMemory::SharedMemory(std::size_t bytes) : SharedMemory(create_memory(bytes)) {}

SharedMemory::SharedMemory(Descriptor file)
    : file_(std::move(file)),
      bytes_(checked(lseek(file_.number(), 0, SEEK_END), "find shared memory")),
      data_(static_cast<std::byte*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_NORESERVE, file_.number(), 0))) {
  if (data_ == MAP_FAILED) {
    throw Error("cannot reserve {} GiB of address space: {}", bytes_ >> 30, std::strerror(errno));
  }
  madvise(data_, bytes_, MADV_DONTDUMP);  // A core dump would fill in every page.
}

SharedMemory SharedMemory::inherit() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A hung kernel would never notice the closed socket.
  ignore_interrupts();
  setpgid(0, 0);  // The compilers that it starts then end with it, and not at a Ctrl-C.
  // A compiler that outlived the child would hide its death by keeping the socket open.
  for (const int file : {kSocket, kMemory}) fcntl(file, F_SETFD, FD_CLOEXEC);
  return SharedMemory(Descriptor(kMemory));
}

SharedMemory::~SharedMemory() { munmap(data_, bytes_); }

ForkServer::ForkServer(const std::filesystem::path& program, std::vector<std::string> arguments) {
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt processes");
  const Descriptor far_end = connect(socket_, SOCK_SEQPACKET);
  id_ = spawn(program, std::move(arguments), {far_end.number()});
}

ForkServer::~ForkServer() { end_process(id_); }

void ForkServer::request(const std::vector<std::string>& arguments, int socket, int memory) const {
  std::string words = fmt::format("{}", fmt::join(arguments, std::string_view("\0", 1)));
  iovec text{words.data(), words.size()};
  const std::array files{socket, memory};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof files)> attachment{};
  const msghdr message{.msg_iov = &text,
                       .msg_iovlen = 1,
                       .msg_control = attachment.data(),
                       .msg_controllen = attachment.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), files.data(), sizeof files);
  // If the server has gone, so has the child's end of its socket.
  TEMP_FAILURE_RETRY(sendmsg(socket_.number(), &message, MSG_NOSIGNAL));
}

Child::Child(const std::filesystem::path& program, std::vector<std::string> arguments,
             const SharedMemory& memory) {
  const Descriptor far_end = connect(socket_, SOCK_STREAM);
  id_ = spawn(program, std::move(arguments), {far_end.number(), memory.descriptor()});
}

Child::Child(const ForkServer& server, const std::vector<std::string>& arguments,
             const SharedMemory& memory) {
  server.request(arguments, connect(socket_, SOCK_STREAM).number(), memory.descriptor());
  while (wait_until_readable(socket_.number(), 200) == 0) {
    if (interrupt() != 0) throw Interrupted();
  }
  if (TEMP_FAILURE_RETRY(read(socket_.number(), &id_, sizeof id_)) != sizeof id_)
    throw Error("its server has ended");
}

Child::~Child() {
  if (id_ >= 0) end_process(id_);
}

void Child::give_turn() { send_turn(socket_.number()); }

Child::Reply Child::await_turn(std::chrono::milliseconds patience,
                               const std::function<bool()>& has_progressed) {
  const std::chrono::milliseconds all_patience = patience;
  constexpr std::chrono::milliseconds kSlice{200};
  std::optional<std::chrono::milliseconds> used_before;
  while (patience.count() > 0) {
    const int ready =
        wait_until_readable(socket_.number(), static_cast<int>(std::min(patience, kSlice).count()));
    const bool has_replied = checked(ready, "wait for a child process") > 0;
    if (has_replied && receive_turn(socket_.number())) return Reply::kDone;
    if (interrupt() != 0) throw Interrupted();
    if (has_replied) return Reply::kDied;
    // A child that works, but on a busy machine, is charged only for the time that it got.
    const std::chrono::milliseconds used = processor_time(id_);
    const auto worked = used - std::exchange(used_before, used).value_or(used);
    patience -= is_asleep(id_) ? kSlice : std::clamp(worked, kSlice / 16, kSlice);
    if (has_progressed && has_progressed()) patience = all_patience;
  }
  return Reply::kTimedOut;
}

std::string Child::cause_of_death() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = -1;
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

bool yield_to_parent() {
  return send_turn(kSocket) && wait_until_readable(kSocket, -1) > 0 && receive_turn(kSocket);
}

}  // namespace tightlane
