/* Holds a pod's namespaces open until it is told to stop. */
#include <signal.h>
#include <unistd.h>

static void leave(int number) { _exit(number == SIGTERM ? 0 : 1); }

int main(void) {
  /* As process 1 it inherits orphans; ignoring SIGCHLD has the kernel reap them. */
  signal(SIGCHLD, SIG_IGN);
  signal(SIGTERM, leave);
  signal(SIGINT, leave);
  for (;;) pause();
}
