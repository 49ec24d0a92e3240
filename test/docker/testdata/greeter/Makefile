CC = $(shell command -v gcc || echo tcc)

test: main
	./main

main: main.c
	$(CC) -o main main.c -lgreet
