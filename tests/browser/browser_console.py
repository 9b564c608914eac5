"""The console's page, as a user sees and hears it."""

import math
from pathlib import Path

import numpy as np
from browser_rooms import ROOM_M, eventually

# Whatever is connected to the loudspeakers also goes to an analyser, which holds its last two seconds.
TAP = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (to) {
  if (to instanceof AudioDestinationNode) {
    window.tap = new AnalyserNode(to.context, { fftSize: 32768 });
    connect.call(this, tap);
  }
  return connect.apply(this, arguments);
};
"""
_HEARD = """() => {
  const samples = new Float32Array(32768);
  tap.getFloatTimeDomainData(samples);
  return samples.join(" ");
}"""
_GLOW = """(canvas, [left, top]) => {
  const box = canvas.getBoundingClientRect();
  const [x, y] = [((left - box.x) / box.width) * canvas.width, ((top - box.y) / box.height) * canvas.height];
  return canvas.getContext("2d").getImageData(x, y, 1, 1).data[3] / 255;
}"""


class Console:
    def __init__(self, page):
        self.page, self.map = page, page.locator(".plan canvas")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def walls(self):
        return box(self.page.locator(".walls"))

    def pixel(self, place):
        """Measured from the walls as they are drawn."""
        walls = self.walls()
        return walls["x"] + walls["width"] * place[0] / ROOM_M[0], walls["bottom"] - walls["height"] * place[
            1
        ] / ROOM_M[1]

    def talker_at(self, place, tolerance_m):
        """The number on the disc that is drawn there, if there is one."""
        for talker in self.page.locator(".plan .talker").all():
            apart = math.dist(centre(talker.locator(".disc")), self.pixel(place))
            if apart * ROOM_M[0] / self.walls()["width"] < tolerance_m:
                return int(talker.locator(".disc-number").text_content())
        return None

    def glow(self, place):
        """How much the map covers the floor there, from 0 to 1."""
        return self.map.evaluate(_GLOW, self.pixel(place))

    def picture(self):
        return self.map.evaluate("canvas => canvas.toDataURL()")

    def heard(self, seconds):
        """The last of what went to the loudspeakers."""
        rate = self.page.evaluate("tap.context.sampleRate")
        return np.array(self.page.evaluate(_HEARD).split(), float)[-round(seconds * rate) :]

    def sound_clock_s(self):
        return self.page.evaluate("tap.context.currentTime")

    def play_for(self, seconds):
        """Lets the sound card run for so long, and then holds it, so that a slow test misses nothing."""
        self.page.evaluate(
            """async (seconds) => {
              const until = tap.context.currentTime + seconds;
              await tap.context.resume();
              while (tap.context.currentTime < until) await new Promise((wake) => setTimeout(wake, 10));
              await tap.context.suspend();
            }""",
            seconds,
        )

    def download(self, label):
        with self.page.expect_download() as coming:
            self.page.get_by_role("link", name=label).click()
        return Path(coming.value.path())

    def drag(self, start, stop):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*stop, steps=3)
        self.page.mouse.up()

    def swipe(self, start, stop):
        send = self.page.context.new_cdp_session(self.page).send
        for step, (x, y) in enumerate(np.linspace(start, stop, 5).tolist()):
            send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]},
            )
        send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def lights_only(self, lit, dark):
        eventually(lambda: self.glow(lit) > 0.9 and self.glow(dark) < 0.4)


def box(locator):
    """Without the width of an outline, which Playwright's own includes."""
    return locator.evaluate("it => it.getBoundingClientRect().toJSON()")


def centre(locator):
    own = box(locator)
    return own["x"] + own["width"] / 2, own["y"] + own["height"] / 2
