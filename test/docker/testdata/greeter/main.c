#include <greet.h>

int puts(const char *);

int main(void) { return puts(greeting()) < 0; }
