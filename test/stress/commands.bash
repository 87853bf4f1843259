# Every command that measures, and what it must say of test/workloads/witness.c.
# shellcheck shell=bash disable=SC2016,SC2034

COMMANDS=()
declare -gA CAPABILITIES HEAVIEST OPTIONS MEASURED EXPECTED TOLERANCE

# command_row COMMAND CAPABILITIES HEAVIEST OPTIONS MEASURED EXPECTED [TOLERANCE]
#   CAPABILITIES  all that it needs, as docs/privileges.md names them
#   HEAVIEST      the options with which it takes most kernel memory
#   OPTIONS       for a run that sees the witness, whose pid stands for PID
#   MEASURED      jq, of one report; it is summed over the reports. `own` gives the witness's rows.
#   EXPECTED      jq, of the witness's $truth and the array of all reports
#   TOLERANCE     a share of EXPECTED; without it the two are equal, but for what is in `lost`
command_row() {
	COMMANDS+=("$1")
	CAPABILITIES[$1]=$2 HEAVIEST[$1]=$3 OPTIONS[$1]=$4
	MEASURED[$1]=$5 EXPECTED[$1]=$6 TOLERANCE[$1]=${7:-0}
}

command_row runqlat bpf,perfmon '--by thread,cgroup --over 1s' \
	'--by comm' 'own.count' '$truth.runs'
command_row syscalls bpf,perfmon '--by thread,cgroup,syscall --over 1s --paths' \
	'--by comm,syscall' 'own | select(.syscall == "getppid").count' '$truth.each'
command_row schedlat '' '' \
	'--comm witness' 'own.cpu_ns' '$truth.cpu_ns' 0.01
command_row biosize bpf,perfmon '--by thread,cgroup,device --over 1s' \
	'--by comm,op' 'own | select(.op == "write").count' '$truth.each'
command_row fslat bpf,perfmon '--by thread,cgroup,file --over 1s' \
	'--by comm,op' 'own | select(.op == "write").count' '$truth.each'
command_row tcpretrans bpf,perfmon '--over 0' \
	'--by process' 'own.segments' '$truth.retransmitted'
command_row sockets bpf,perfmon '--by flow,cgroup --over 1s' \
	'--by service' 'own | select(.role == "client").reply_ns.count' '$truth.requests'
command_row kmalloc bpf,perfmon,syslog '--by stack,process,cgroup,cache --slab --pages --over 1G' \
	'--by comm,site' 'own | select(.site == "iovec_from_user").count' '$truth.each'
# A sleep that is over before the thread has left its CPU is a switch, but may not count as a wait.
command_row waits bpf,perfmon,syslog '--by thread,cgroup,wait,object,waker --stacks --over 1s' \
	'--by comm' 'own.count' '$truth.sleeps' 0.05
command_row counters perfmon '' \
	'--pid PID -e mem.page_faults' '.rows[].total' '$truth.faults'
# By pid, because an earlier witness lingers as a zombie until init reaps it.
command_row threads bpf,perfmon '--by kstack,file,cmdline,exe,cgroup' \
	'--all --by process' 'own | select(.pid == $truth.pid).avg_threads' \
	'$truth.threads * (map(select(.total.samples > 0)) | length)'
command_row top bpf,perfmon '--by cgroup' \
	'--by comm' 'own.cpu_ns' '$truth.cpu_ns'
# An emulator spends nearly all its time on the interrupts of a high rate.
PROFILE_RATE=997
[[ -z ${GUEST:-} ]] || PROFILE_RATE=97
command_row profile bpf,perfmon,syslog '--off-cpu --by stack,thread,cgroup' \
	"--by comm --rate $PROFILE_RATE" "own.samples * 1e9 / $PROFILE_RATE" '$truth.cpu_ns' 0.5
command_row account bpf,perfmon '--by action,thread --over 1s' \
	'' 'own.page_faults' '$truth.faults'
command_row triage bpf,perfmon,syslog '' \
	'' '.reports.runqlat | own.count' '$truth.runs'
