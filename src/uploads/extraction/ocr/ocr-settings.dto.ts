import { ApiProperty } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { Field, MustBe } from '../../../platform/http/request-fields.js';

const LANGUAGES = /^\w[\w/-]{1,40}(\+\w[\w/-]{1,40}){0,9}$/;
const DESCRIPTION = 'The languages of scans and photos, by tesseract’s names, joined by `+`.';

export class UpdateDocumentSettingsDto {
  @Field(
    { type: String, example: 'eng+deu' },
    { description: DESCRIPTION },
    Transform(({ value }: { value: unknown }) =>
      typeof value === 'string' ? value.trim().replace(/[\s,;+]+/g, '+') : value,
    ),
    MustBe(
      'up to 10 of tesseract’s languages, such as eng+deu',
      (value) => typeof value === 'string' && LANGUAGES.test(value),
    ),
  )
  ocrLanguages!: string;
}

export class DocumentSettingsDto {
  @ApiProperty({ description: DESCRIPTION, example: 'eng' })
  ocrLanguages!: string;

  @ApiProperty({ type: [String], nullable: true, description: 'Null without tesseract.' })
  installedOcrLanguages!: string[] | null;

  @ApiProperty({ type: String, nullable: true, description: 'What to install for OCR to work.' })
  ocrNeeds!: string | null;
}
