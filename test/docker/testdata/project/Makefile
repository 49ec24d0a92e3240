test: sum_test
	./sum_test

sum_test: sum.c sum_test.c
	tcc -o $@ $^
