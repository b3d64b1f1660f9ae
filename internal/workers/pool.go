// Package workers spreads numbered tasks over goroutines, without allocating.
package workers

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Pool runs one batch of tasks at a time. The zero value is ready.
type Pool struct {
	starts   []func() // by worker; made once, since starting a closure would allocate
	do       func(worker, task int)
	tasks    int
	next     atomic.Int64
	working  sync.WaitGroup
	panicked atomic.Pointer[string] // the first panic of this batch, with its stack
}

// Run calls do for each task from 0, on at most so many workers, and waits for all. Worker 0 is
// the caller's goroutine. If do panics in any worker, Run panics once the others have finished.
func (p *Pool) Run(workers, tasks int, do func(worker, task int)) {
	workers = min(workers, tasks)
	if workers <= 1 {
		for task := range tasks {
			do(0, task)
		}
		return
	}
	for worker := len(p.starts); worker < workers; worker++ {
		p.starts = append(p.starts, func() { p.work(worker) })
	}
	p.do, p.tasks = do, tasks
	p.next.Store(0)
	p.working.Add(workers)
	for _, start := range p.starts[1:workers] {
		go start()
	}
	p.work(0)
	p.working.Wait()
	if problem := p.panicked.Swap(nil); problem != nil {
		panic(*problem)
	}
}

func (p *Pool) work(worker int) {
	defer p.working.Done()
	defer func() {
		if problem := recover(); problem != nil {
			p.panicked.CompareAndSwap(nil, new(fmt.Sprintf("%v\n\nin a worker: %s", problem, debug.Stack())))
		}
	}()
	for task := int(p.next.Add(1)) - 1; task < p.tasks; task = int(p.next.Add(1)) - 1 {
		p.do(worker, task)
	}
}
