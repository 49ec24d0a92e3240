int printf(const char *format, ...);
int sum(int a, int b);

int main(void) {
	int got = sum(2, 3);
	printf("%s: sum(2, 3) = %d\n", got == 5 ? "PASS" : "FAIL", got);
	return got != 5;
}
