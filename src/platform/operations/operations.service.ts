import { Operations } from '../../engine/facade/operations.js';

export abstract class OperationsService extends Operations {}
