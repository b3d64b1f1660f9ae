// What the page shares with rules.go.

import { clamp } from "/shared/stage.js";

/**
 * @typedef {import("/shared/stage.js").Point} Point
 * @typedef {{Pos: Point, Vel: Point}} Ball
 * @typedef {{Pos: Point}} Paddle
 * @typedef {{Names: string[], Points: number[], Spectators: number}} Board
 * @typedef {{From: string, Text: string}} Line
 */

export const [fieldWidth, fieldHeight] = [50, 31];
export const paddleHeight = 5;
export const paddleMaxY = (fieldHeight - paddleHeight) / 2;
export const ballSize = 1;
const paddleSpeed = 30;
/** Where the ball's centre is when it meets a paddle, and a wall. */
export const [faceX, ballMaxY] = [20 - ballSize, (fieldHeight - ballSize) / 2];

/** @param {Paddle} paddle @param {{Y: number}} aim @param {number} dt */
export function stepPaddle(paddle, aim, dt) {
  paddle.Pos.Y += clamp(aim.Y - paddle.Pos.Y, -paddleSpeed * dt, paddleSpeed * dt);
}

/** Returns 0 for the left, and 1 for the right. @param {Point} at */
export const sideOf = (at) => (at.X < 0 ? 0 : 1);
