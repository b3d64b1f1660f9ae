package browser

import "testing"

// For returns the same tab, with methods that fail t. Subtests use it to share their parent's browser.
func (p *Page) For(t testing.TB) *Page { return &Page{t: t, ctx: p.ctx, tolerated: p.tolerated} }
