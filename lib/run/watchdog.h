/* A thread that looks in on the run twice a second. */
#pragma once

/*
 * It reviews rztool's priority. It also ends the process, with status 1, if a signal has asked for
 * that and the main thread is blocked somewhere that has no deadline of its own.
 */
void watchdog_start(void);
