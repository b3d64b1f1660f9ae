// Package crew spreads numbered tasks over goroutines, without allocating.
package crew

import (
	"sync"
	"sync/atomic"
)

// Crew runs one batch of tasks at a time. The zero value is ready.
type Crew struct {
	starts  []func() // by worker; made once, since starting a closure would allocate
	do      func(worker, task int)
	tasks   int
	next    atomic.Int64
	working sync.WaitGroup
}

// Run calls do for each task from 0, on at most so many workers, and waits for all. Worker 0 is
// the caller's goroutine.
func (c *Crew) Run(workers, tasks int, do func(worker, task int)) {
	workers = max(min(workers, tasks), 1)
	for worker := len(c.starts); worker < workers; worker++ {
		c.starts = append(c.starts, func() { c.work(worker) })
	}
	c.do, c.tasks = do, tasks
	c.next.Store(0)
	c.working.Add(workers)
	for _, start := range c.starts[1:workers] {
		go start()
	}
	c.work(0)
	c.working.Wait()
}

func (c *Crew) work(worker int) {
	defer c.working.Done()
	for task := int(c.next.Add(1)) - 1; task < c.tasks; task = int(c.next.Add(1)) - 1 {
		c.do(worker, task)
	}
}
