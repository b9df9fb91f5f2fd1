#include "cpu/pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace rbfcs {
namespace {

using Clock = std::chrono::steady_clock;

// Passes follow each other within microseconds, and waking a sleeping thread takes tens.
template <class Ready>
void spin_briefly(Ready ready) {
  const auto until = Clock::now() + std::chrono::microseconds(200);
  while (!ready() && Clock::now() < until) std::this_thread::yield();
}

void poll_now_and_then(const Context& context) {
  thread_local Clock::time_point last;
  const auto now = Clock::now();
  if (now - last < std::chrono::milliseconds(50)) return;
  last = now;
  context.poll();
}

struct Job {
  const std::function<void(int64_t)>& task;
  const int64_t count;
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work(const Context* polled) {
    try {
      for (int64_t index; (index = next++) < count;) {
        task(index);
        if (polled) poll_now_and_then(*polled);
      }
    } catch (const std::exception&) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  // A caller that finds the pool busy works alone: the cores are in use already.
  void run(const Context& context, Job& job) {
    const std::unique_lock<std::mutex> turn(turn_, std::try_to_lock);
    if (!turn) return job.work(&context);
    const int helpers = hire(int(lesser<int64_t>(context.threads, job.count)) - 1);
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      job_ = &job;
      seats_ = helpers;
    }
    for (int i = 0; i < helpers; ++i) wake_.notify_one();
    job.work(&context);
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      seats_ = 0;
    }
    spin_briefly([&] { return busy_ == 0; });
    std::unique_lock<std::mutex> lock(mutex_);
    idle_.wait(lock, [&] { return busy_ == 0; });
  }

 private:
  // Fewer, if a limit on memory or on processes allows no more. Results don't depend on it.
  int hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&Pool::serve, this).detach();
    } catch (const std::system_error&) {
      return workers_;
    }
    return wanted;
  }

  void serve() {
    // A thread's first exception allocates its record of them, and aborts if memory has run out.
    [[maybe_unused]] const volatile int none = std::uncaught_exceptions();
    for (;;) {
      spin_briefly([&] { return seats_ > 0; });
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [&] { return seats_ > 0; });
      --seats_;
      ++busy_;
      Job* job = job_;
      lock.unlock();
      job->work(nullptr);
      lock.lock();
      if (--busy_ == 0) idle_.notify_one();
    }
  }

  std::mutex turn_, mutex_;
  std::condition_variable wake_, idle_;
  Job* job_ = nullptr;
  int workers_ = 0;
  std::atomic<int> seats_{0}, busy_{0};  // changed under mutex_; atomic for the spinners
};

// Never destroyed: workers outlive main, and a forked child has none of them but may have their
// locks.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void run_tasks(const Context& context, int64_t count, const std::function<void(int64_t)>& task) {
  Job job{task, count};
  if (count > 1 && context.threads > 1) {
    pool->run(context, job);
  } else {
    job.work(&context);
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace rbfcs
