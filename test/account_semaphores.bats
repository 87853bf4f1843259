#!/usr/bin/env bats
# Marks behind USDT semaphores, in files as each linker lays them out.
# shellcheck disable=SC2016

load helpers

need_semaphores() {
	need_bpf account
	grep -qa BPF_FUNC_get_attach_cookie /sys/kernel/btf/vmlinux || skip "the kernel has no BPF cookies"
}

setup_file() {
	local linker

	command -v cc >/dev/null || skip "this root has no compiler"
	cd "$BATS_FILE_TMPDIR" || return
	cat >marks.c <<-'END'
		#define _SDT_HAS_SEMAPHORES 1
		#include <sys/sdt.h>
		#define SEMAPHORE __attribute__((section(".probes"), visibility("hidden"))) volatile short
		SEMAPHORE rztool_begin_semaphore, rztool_end_semaphore;
		int act(void)
		{
			const char name[] = "job", *volatile address = name;

			for (long id = 1; id <= 10; id++) {
				if (rztool_begin_semaphore)
					STAP_PROBE2(rztool, begin, address, id);
				if (rztool_end_semaphore)
					STAP_PROBE1(rztool, end, id);
			}
			return rztool_begin_semaphore;
		}
	END
	cat >main.c <<-'END'
		#include <pthread.h>
		#include <stdio.h>
		#include <stdlib.h>
		int act(void);
		static pthread_t first;
		static void *serve(void *outlives)
		{
			if (outlives)
				pthread_join(first, NULL);
			do {
				printf("{\"semaphore\":%d}\nready\n", act());
				fflush(stdout);
			} while (getenv("WORKLOAD_HOLDS") && getchar() != EOF);
			exit(0);
		}
		int main(int count, char **words)
		{
			pthread_t second;

			first = pthread_self();
			if (count == 1)
				serve(NULL);
			pthread_create(&second, NULL, serve, words);
			pthread_exit(NULL);
		}
	END
	cc -O2 -fPIC -c marks.c main.c
	for linker in lld mold; do
		cc -fuse-ld=$linker -pie main.o marks.o -o $linker-pie
		cc -fuse-ld=$linker -no-pie main.o marks.o -o $linker-fixed
		cc -fuse-ld=$linker -static main.o marks.o -o $linker-static
	done
	cc -fuse-ld=gold -pie main.o marks.o -o gold-pie
	for linker in bfd lld mold; do
		cc -fuse-ld=$linker -shared marks.o -o lib$linker.so
		cc main.o -L. -l$linker -Wl,-rpath,"$PWD" -o $linker-library
	done
}

@test "account: semaphores are raised from the start, whichever linker made the file" {
	local program

	need_semaphores
	for program in "$BATS_FILE_TMPDIR"/{{lld,mold}-{pie,fixed,static,library},gold-pie,bfd-library}; do
		without_skips measure account --by action -- "$program"
		check '.lost == {} and (.rows | only | .count == 10) and (.notes | any(contains("semaphore")) | not)'
	done
}

@test "account: they are raised in every process, or under lockdown that is reported" {
	need_semaphores
	measure account --by action -- sh -c '"$0"; "$0"; "$0"' "$BATS_FILE_TMPDIR/lld-library"
	if is_locked_down; then
		check '.total.count == 10 and .lost.unmatched > 0 and any(.notes[]; contains("lockdown"))'
	else
		check '.total.count == 30 and .lost.unmatched == null'
	fi
}

@test "account: a semaphore is lowered again, even if rztool is killed" {
	need_semaphores
	! is_locked_down || skip "the kernel is locked down, so no BPF program may raise one"
	start_rztool account --json --comm lld-pie --marks "$BATS_FILE_TMPDIR/lld-pie"
	start_workload "$BATS_FILE_TMPDIR/lld-pie"
	(($(truth .semaphore) > 0))
	end_job "$RZTOOL_PID"
	eventually semaphore_is_low
}

semaphore_is_low() {
	step_workload
	(($(truth .semaphore) == 0))
}

@test "account: marks are found in a process whose main thread has exited" {
	need_semaphores
	start_workload "$BATS_FILE_TMPDIR/lld-library" outlive
	start_rztool account --json --by action -p "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows | only | .count == 10'
}
