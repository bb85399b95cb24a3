package report

import (
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"millrace/bench/results"
)

// The page, in points.
const (
	pageWidth    = 600
	pageHeight   = 380
	margin       = 14
	headerHeight = 78
	footerHeight = 26
)

var (
	ink   = color.Gray{Y: 0x20}
	muted = color.Gray{Y: 0x60}
	faint = color.Gray{Y: 0xe4}
)

// A look is a contender's on every chart. The colours are of Okabe and Ito's palette, which
// colour-blind readers can tell apart.
type look struct {
	legend string
	color  color.NRGBA
	shape  draw.GlyphDrawer
}

var looks = map[results.Contender]look{
	results.Millrace:     {"Millrace (durable)", color.NRGBA{0x00, 0x72, 0xb2, 0xff}, draw.CircleGlyph{}},
	results.KafkaDefault: {"Kafka default (no fsync)", color.NRGBA{0xe6, 0x9f, 0x00, 0xff}, draw.BoxGlyph{}},
	results.KafkaFsync:   {"Kafka fsync (durable)", color.NRGBA{0xcc, 0x79, 0xa7, 0xff}, draw.PyramidGlyph{}},
}

func (l look) line() draw.LineStyle { return draw.LineStyle{Color: l.color, Width: 1.8} }

func (l look) mark(c *draw.Canvas, at vg.Point, hollow bool) {
	c.DrawGlyph(draw.GlyphStyle{Color: l.color, Radius: 4.4, Shape: l.shape}, at)
	if hollow {
		c.DrawGlyph(draw.GlyphStyle{Color: color.White, Radius: 2.7, Shape: l.shape}, at)
	}
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func lettering(size vg.Length, c color.Color) text.Style {
	return text.Style{Color: c, Font: sans(size), YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}

func (c chart) svg() (string, error) {
	canvas := vgsvg.New(pageWidth, pageHeight)
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	page.FillText(lettering(15, ink), vg.Point{X: margin, Y: pageHeight - 20}, c.title)
	page.FillText(lettering(10, muted), vg.Point{X: margin, Y: pageHeight - 38}, c.subtitle)
	page.FillText(lettering(9, muted), vg.Point{X: margin, Y: 13}, c.footnote())
	c.drawLegend(&page)

	area := draw.Crop(page, 2.5*margin, -margin, footerHeight, -headerHeight)
	upright := lettering(11, ink)
	upright.Rotation, upright.XAlign = math.Pi/2, draw.XCenter
	page.FillText(upright, vg.Point{X: 1.4 * margin, Y: area.Center().Y + margin}, c.yLabel)
	tiles := draw.Tiles{Rows: 1, Cols: len(c.panels), PadX: margin}
	for i, p := range c.panels {
		c.plot(p).Draw(tiles.At(area, i, 0))
	}
	var b strings.Builder
	_, err := canvas.WriteTo(&b)
	// No font is embedded. These others have the same widths.
	return strings.ReplaceAll(b.String(), "font-family:Liberation Sans;", "font-family:Liberation Sans,Arial,Helvetica,sans-serif;"), err
}

func (c chart) footnote() string {
	note := "Lines are the median of the rounds; bands run from minimum to maximum."
	if slices.ContainsFunc(c.points(), func(p point) bool { return p.hollow }) {
		note += " Hollow marker: the offered rate was not held."
	}
	return note
}

// drawLegend puts it in a row above the panels, where it can cover no data.
func (c chart) drawLegend(page *draw.Canvas) {
	at, style := vg.Point{X: margin, Y: pageHeight - 60}, lettering(11, ink)
	for _, s := range c.panels[0].series {
		l := looks[s.contender]
		page.StrokeLine2(l.line(), at.X, at.Y, at.X+24, at.Y)
		l.mark(page, at.Add(vg.Point{X: 12}), false)
		page.FillText(style, at.Add(vg.Point{X: 30}), l.legend)
		at.X += 52 + style.Width(l.legend)
	}
}

func (c chart) plot(content panel) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = content.title, sans(11), 4
	logAxis(&p.X, c.xLabel, c.xTicks, 1.15)
	logAxis(&p.Y, "", logTicks(c.points()), 1) // The panels share one label.
	rule := draw.LineStyle{Color: faint, Width: 0.6}
	p.Add(&plotter.Grid{Vertical: rule, Horizontal: rule}, content)
	return p
}

// logAxis reaches beyond its outer ticks by the factor slack.
func logAxis(a *plot.Axis, label string, ticks []plot.Tick, slack float64) {
	a.Scale, a.Tick.Marker = plot.LogScale{}, plot.ConstantTicks(ticks)
	a.Min, a.Max = ticks[0].Value/slack, ticks[len(ticks)-1].Value*slack
	a.Label.Text, a.Label.Padding, a.Padding = label, 6, 0
	a.Label.TextStyle.Font, a.Label.TextStyle.Color = sans(11), ink
	a.Tick.Label.Font, a.Tick.Label.Color = sans(10), ink
	a.Color, a.Tick.Color, a.Tick.Length = muted, muted, 4
}

// Plot implements plot.Plotter. Bands go under every line, and Millrace's line goes on top.
func (p panel) Plot(c draw.Canvas, axes *plot.Plot) {
	x, y := axes.Transforms(&c)
	for _, s := range p.series {
		var outline []vg.Point
		for _, pt := range s.points {
			outline = append(outline, vg.Point{X: x(pt.x), Y: y(pt.high)})
		}
		for _, pt := range slices.Backward(s.points) {
			outline = append(outline, vg.Point{X: x(pt.x), Y: y(pt.low)})
		}
		tint := looks[s.contender].color
		tint.A = 0x38
		c.FillPolygon(tint, outline)
	}
	for _, s := range slices.Backward(p.series) {
		var line []vg.Point
		for _, pt := range s.points {
			line = append(line, vg.Point{X: x(pt.x), Y: y(pt.y)})
		}
		l := looks[s.contender]
		c.StrokeLines(l.line(), line)
		for i, pt := range s.points {
			if pt.marked {
				l.mark(&c, line[i], pt.hollow)
			}
		}
	}
}
